// Package stream runs the embedded NATS JetStream, in which weir keeps what must outlive the process.
package stream

import (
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
	"github.com/nats-io/nats.go/jetstream"
)

const (
	startTimeout = 30 * time.Second
	writeTimeout = 2 * time.Second
)

// An Engine is a running JetStream. It opens no port.
type Engine struct {
	dir  string
	log  logger
	conn *nats.Conn // which outlives a restart
	js   jetstream.JetStream

	restarting sync.Mutex
	server     atomic.Pointer[server.Server]
}

// Start starts an engine on the files in dir. Close it when done.
func Start(dir string) (*Engine, error) {
	e := &Engine{dir: dir}
	err := e.restart()
	if err == nil {
		e.conn, err = nats.Connect("", nats.InProcessServer(e),
			nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond), nats.ReconnectJitter(0, 0))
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

func (e *Engine) restart() error {
	e.restarting.Lock()
	defer e.restarting.Unlock()
	s, err := server.NewServer(&server.Options{
		ServerName: "weir", DontListen: true, NoSigs: true,
		JetStream: true, StoreDir: e.dir, JetStreamMaxStore: math.MaxInt64 / 2, DisableJetStreamBanner: true,
		SyncAlways: true, // by default a write is confirmed before it is on disk
	})
	if err != nil {
		return err
	}
	e.stop()
	s.SetLogger(&e.log, false, false)
	s.Start()
	if e.server.Store(s); !s.JetStreamEnabled() || !s.ReadyForConnections(startTimeout) {
		return e.log.explain(errors.New("it did not become ready"))
	}
	return nil
}

// write makes a change that can be made twice. After a fault of the disk, such as its being full, the
// server takes no more writes until it is restarted.
func (e *Engine) write(change func(context.Context) error) error {
	try := func() error {
		ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
		defer cancel()
		return change(ctx)
	}
	if try() == nil {
		return nil
	}
	if err := e.restart(); err != nil {
		return err
	}
	return e.log.explain(try())
}

func (e *Engine) stop() {
	if s := e.server.Load(); s != nil {
		s.Shutdown()
		s.WaitForShutdown()
	}
}

// Close stops the engine and waits for it.
func (e *Engine) Close() {
	e.restarting.Lock()
	defer e.restarting.Unlock()
	e.conn.Close()
	e.stop()
}
