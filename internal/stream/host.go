package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// restartEvery is how often a server is restarted at most, while a fault lasts.
const restartEvery = 500 * time.Millisecond

// A host runs an embedded server.
type host struct {
	dir       string
	configure func(*server.Options)
	log       logger
	conn      *nats.Conn

	server atomic.Pointer[server.Server]
	broken atomic.Pointer[server.Server] // the last that has failed a write

	restarting sync.Mutex
	restarted  time.Time
	closed     bool
}

// Start starts an engine of the node's own on the files in dir. It opens no port. Close it when done.
func Start(dir string) (*Engine, error) {
	return embed(dir, false, func(o *server.Options) { o.ServerName, o.DontListen = "weir", true })
}

// embed does without an optional server until there is room for it.
func embed(dir string, optional bool, configure func(*server.Options), options ...nats.Option) (e *Engine, err error) {
	h := &host{dir: dir, configure: configure}
	if err = h.mend(); err == nil || optional && h.server.Load() != nil && !h.hasRoom(maxBatchBytes) {
		syncParents(h.streamsDir())
		e, err = connect("", append(options, nats.InProcessServer(h))...)
	}
	if err != nil {
		h.close()
		return nil, fmt.Errorf("cannot start the store in %s: %w", dir, err)
	}
	e.host, h.conn = h, e.conn
	return e, nil
}

// InProcessConn connects to the server that runs now.
func (h *host) InProcessConn() (net.Conn, error) { return h.server.Load().InProcessConn() }

// mend starts a server, unless one runs that has failed no write. After a fault of the disk, such as its being
// full, a server takes no more.
func (h *host) mend() error {
	h.restarting.Lock()
	defer h.restarting.Unlock()
	if h.closed {
		return nats.ErrConnectionClosed
	}
	if h.server.Load() != h.broken.Load() {
		return nil
	}
	time.Sleep(restartEvery - time.Since(h.restarted))
	defer func() { h.restarted = time.Now() }()
	options := &server.Options{
		NoSigs: true, MaxPayload: MaxRecord + 1<<20,
		JetStream: true, StoreDir: h.dir, JetStreamMaxStore: math.MaxInt64 / 2, DisableJetStreamBanner: true,
		SyncAlways:   true,        // by default a write is confirmed before it is on disk
		SyncInterval: time.Second, // at which the room of records dropped from the middle is given back
	}
	h.configure(options)
	s, err := server.NewServer(options)
	if err != nil {
		return err
	}
	h.stop()
	h.dropBallastIfFull()
	h.log.fatal.Store(nil)
	quiet := h.log.untilComplaint()
	s.SetLogger(&h.log, false, false)
	h.server.Store(s)
	if !h.run(s) {
		h.broken.Store(s)
		return cmp.Or(h.log.fatalError(), context.Cause(quiet), errors.New("it did not become ready"))
	}
	if h.conn != nil {
		h.rejoin()
	}
	return nil
}

// run reports whether the server has become ready.
func (h *host) run(s *server.Server) bool {
	s.Start()
	for end := time.Now().Add(startTimeout); s.JetStreamEnabled() && h.log.fatalError() == nil && time.Now().Before(end); {
		if s.ReadyForConnections(retryEvery) {
			return true
		}
	}
	return false
}

// rejoin waits for the connection to reach a new server. It then ends the calls that were made as the old one
// stopped, which nobody will answer.
func (h *host) rejoin() {
	for end := time.Now().Add(writeTimeout); h.conn.FlushTimeout(time.Second) != nil && !h.conn.IsClosed() && time.Now().Before(end); {
		time.Sleep(retryEvery)
	}
	h.log.interrupt(errRestarting)
}

var errRestarting = errors.New("the store is restarting")

// attempt makes a change, on a server that has been restarted if the last one failed.
func (h *host) attempt(change func() error) error {
	if err := h.mend(); err != nil {
		return err
	}
	s, err := h.server.Load(), change()
	if err != nil && !errors.Is(err, errNoRoom) && s == h.server.Load() {
		h.broken.Store(s)
	}
	return err
}

func (h *host) stop() {
	if s := h.server.Load(); s != nil {
		h.log.interrupt(errRestarting)
		s.Shutdown()
		s.WaitForShutdown()
	}
}

func (h *host) close() {
	h.restarting.Lock()
	defer h.restarting.Unlock()
	h.closed = true
	h.stop()
}
