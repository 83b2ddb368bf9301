// Package stream runs the embedded NATS JetStream, in which weir keeps what must outlive the process.
package stream

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const startTimeout = 30 * time.Second

// An Engine is a running JetStream. It opens no port.
type Engine struct {
	server *server.Server
	conn   *nats.Conn
	js     jetstream.JetStream
}

// Start starts an engine on the files in dir. Close it when done.
func Start(dir string) (*Engine, error) {
	s, err := server.NewServer(&server.Options{
		ServerName: "weir", DontListen: true, NoSigs: true,
		JetStream: true, StoreDir: dir, JetStreamMaxStore: math.MaxInt64 / 2, DisableJetStreamBanner: true,
		SyncAlways: true, // by default a write is confirmed before it is on disk
	})
	if err != nil {
		return nil, err
	}
	e, log := &Engine{server: s}, new(logger)
	s.SetLogger(log, false, false)
	s.Start()
	if err = log.fatal(); err == nil && !s.ReadyForConnections(startTimeout) {
		err = errors.New("it did not become ready")
	}
	if err == nil {
		e.conn, err = nats.Connect("", nats.InProcessServer(s))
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

// Close stops the engine and waits for it.
func (e *Engine) Close() {
	e.conn.Close()
	e.server.Shutdown()
	e.server.WaitForShutdown()
}
