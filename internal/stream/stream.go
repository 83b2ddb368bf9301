// Package stream runs the embedded NATS JetStream, in which weir keeps what must outlive the process.
package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// MaxRecord is the most that one record of a journal holds.
const MaxRecord = 7 << 20

const (
	startTimeout = 30 * time.Second
	writeTimeout = 10 * time.Second
	restartEvery = 500 * time.Millisecond // at most, while a fault lasts

	reconnectEvery = 50 * time.Millisecond
)

// An Engine is a running JetStream. It opens no port.
type Engine struct {
	dir      string
	log      logger
	conn     *nats.Conn // which outlives a restart
	js       jetstream.JetStream
	reads    chan struct{}
	payloads sync.Map // of journals, by name
	expected int64    // the most that they hold; 0 if unknown

	server atomic.Pointer[server.Server]
	broken atomic.Pointer[server.Server] // the last that has failed a write

	restarting sync.Mutex
	restarted  time.Time
	closed     bool
}

// Start starts an engine on the files in dir. Close it when done.
func Start(dir string) (*Engine, error) {
	e := &Engine{dir: dir, reads: make(chan struct{}, readsAtOnce)}
	err := e.mend()
	if err == nil {
		syncParents(e.streamsDir())
		e.conn, err = nats.Connect("", nats.InProcessServer(e),
			nats.MaxReconnects(-1), nats.ReconnectWait(reconnectEvery), nats.ReconnectJitter(0, 0),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { slog.Warn("jetstream: " + err.Error()) }))
	}
	if err == nil {
		e.js, err = jetstream.New(e.conn)
	}
	if err != nil {
		e.Close()
		return nil, fmt.Errorf("cannot start the store in %s: %w", dir, err)
	}
	return e, nil
}

// InProcessConn connects to the server that runs now.
func (e *Engine) InProcessConn() (net.Conn, error) { return e.server.Load().InProcessConn() }

// mend starts a server, unless one runs that has failed no write. After a fault of the disk, such as its being
// full, a server takes no more.
func (e *Engine) mend() error {
	e.restarting.Lock()
	defer e.restarting.Unlock()
	if e.closed {
		return nats.ErrConnectionClosed
	}
	if e.server.Load() != e.broken.Load() {
		return nil
	}
	time.Sleep(restartEvery - time.Since(e.restarted))
	defer func() { e.restarted = time.Now() }()
	s, err := server.NewServer(&server.Options{
		ServerName: "weir", DontListen: true, NoSigs: true, MaxPayload: MaxRecord + 1<<20,
		JetStream: true, StoreDir: e.dir, JetStreamMaxStore: math.MaxInt64 / 2, DisableJetStreamBanner: true,
		SyncAlways:   true,        // by default a write is confirmed before it is on disk
		SyncInterval: time.Second, // at which the room of records dropped from the middle is given back
	})
	if err != nil {
		return err
	}
	e.stop()
	e.dropBallastIfFull()
	quiet := e.log.untilComplaint()
	s.SetLogger(&e.log, false, false)
	s.Start()
	if e.server.Store(s); !s.JetStreamEnabled() || !s.ReadyForConnections(startTimeout) {
		e.broken.Store(s)
		return cmp.Or(context.Cause(quiet), errors.New("it did not become ready"))
	}
	if e.conn != nil {
		e.rejoin()
	}
	return nil
}

// rejoin waits for the connection to reach a new server. It then ends the calls that were made as the old one
// stopped, which nobody will answer.
func (e *Engine) rejoin() {
	for end := time.Now().Add(writeTimeout); e.conn.FlushTimeout(time.Second) != nil && time.Now().Before(end); {
		time.Sleep(reconnectEvery)
	}
	e.log.interrupt(errRestarting)
}

var errRestarting = errors.New("the store is restarting")

// attempt makes a change, on a server that has been restarted if the last one failed.
func (e *Engine) attempt(change func(context.Context) error) error {
	if err := e.mend(); err != nil {
		return err
	}
	s, quiet := e.server.Load(), e.log.untilComplaint()
	ctx, cancel := context.WithTimeout(quiet, writeTimeout)
	defer cancel()
	err := change(ctx)
	if err != nil && !errors.Is(err, errNoRoom) && s == e.server.Load() {
		e.broken.Store(s)
	}
	if errors.Is(err, context.Canceled) {
		return context.Cause(quiet)
	}
	return err
}

// write makes a change that can be made twice.
func (e *Engine) write(to *folder, change func(context.Context) error) error {
	if err := e.makeRoom(0); err != nil {
		return err
	}
	if e.attempt(change) != nil {
		if err := e.attempt(change); err != nil {
			return err
		}
	}
	return to.sync()
}

func (e *Engine) stop() {
	if s := e.server.Load(); s != nil {
		e.log.interrupt(errRestarting)
		s.Shutdown()
		s.WaitForShutdown()
	}
}

// Close stops the engine and waits for it.
func (e *Engine) Close() {
	e.restarting.Lock()
	defer e.restarting.Unlock()
	e.closed = true
	e.conn.Close()
	e.stop()
}
