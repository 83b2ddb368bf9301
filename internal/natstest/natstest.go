// Package natstest runs a NATS server on loopback, as tests' external one.
package natstest

import (
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/weirproxy/weir/internal/storetest"
)

// A Server has JetStream, and waits for the disk before it confirms. It is otherwise as NATS comes.
type Server struct {
	t       testing.TB
	options server.Options
	running *server.Server
	// Addr is its host and port.
	Addr string
}

// Start starts a server, which lasts until the test ends. Each change may edit its options.
func Start(t testing.TB, changes ...func(*server.Options)) *Server {
	t.Helper()
	s := &Server{t: t, Addr: "127.0.0.1:" + storetest.FreePort()}
	address, _ := net.ResolveTCPAddr("tcp", s.Addr)
	s.options = server.Options{Host: "127.0.0.1", Port: address.Port, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), SyncAlways: true}
	for _, change := range changes {
		change(&s.options)
	}
	t.Cleanup(s.Stop)
	s.Restart()
	return s
}

// URL returns the server's.
func (s *Server) URL() string { return "nats://" + s.Addr }

// Restart starts the server again, on the same files and port.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	var err error
	if s.running, err = server.NewServer(s.options.Clone()); err != nil {
		s.t.Fatal(err)
	}
	s.running.Start()
	if !s.running.ReadyForConnections(30 * time.Second) {
		s.t.Fatal("NATS has not become ready")
	}
}

// Stop stops the server, if it runs.
func (s *Server) Stop() {
	if s.running != nil {
		s.running.Shutdown()
		s.running.WaitForShutdown()
	}
	s.running = nil
}
