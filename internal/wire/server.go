// Package wire accepts clients' connections and turns their bytes into exchanges for one Handler.
package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/sock"
)

// A Handler answers every request, the ones that could not be read included.
type Handler interface {
	Handle(req *exchange.Request, resp *exchange.Response)
	Reject(req *exchange.Request, resp *exchange.Response, err error)
}

// A Server serves HTTP/1.1, and over TLS also HTTP/2, on any number of listeners.
type Server struct {
	handler            Handler
	tls, tlsForRefusal *tls.Config
	limits             atomic.Pointer[config.Clients]
	trusted            atomic.Pointer[[]config.Network]
	draining           atomic.Bool
	refusing           atomic.Int32
	failedHandshakes   atomic.Uint64

	mu      sync.Mutex
	conns   map[*conn]struct{}
	running sync.WaitGroup
}

// NewServer returns a server, which needs [Server.SetLimits] before it serves.
func NewServer(handler Handler) *Server {
	s := &Server{handler: handler, conns: map[*conn]struct{}{}}
	s.SetTrustedProxies(nil)
	return s
}

// UseTLS gives the settings for all TLS listeners. Call it once, before the first of them starts: the
// keys that resume sessions live in the settings.
func (s *Server) UseTLS(settings *tls.Config) {
	s.tls, s.tlsForRefusal = settings.Clone(), settings.Clone()
	s.tls.NextProtos = []string{"h2", "http/1.1", "http/1.0"}
	s.tlsForRefusal.NextProtos = s.tls.NextProtos[1:] // only HTTP/1 can answer before it is asked
}

// SetLimits applies to each request from now on, on open connections too.
func (s *Server) SetLimits(limits config.Clients) { s.limits.Store(&limits) }

// SetTrustedProxies names the peers whose new connections may begin with a PROXY header.
func (s *Server) SetTrustedProxies(networks []config.Network) { s.trusted.Store(&networks) }

// FailedHandshakes returns how many TLS handshakes were begun and not finished.
func (s *Server) FailedHandshakes() uint64 { return s.failedHandshakes.Load() }

// Connections returns how many clients are connected.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns)
}

// Start accepts connections until the listener is closed. They outlive the listener. Only a [Listener]
// can speak TLS.
func (s *Server) Start(listener net.Listener) {
	own, _ := listener.(*Listener)
	s.running.Go(func() {
		for {
			accepted, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil { // usually out of descriptors, which passes as clients leave
				slog.Error("cannot accept a connection", "error", err)
				time.Sleep(100 * time.Millisecond)
				continue
			}
			s.admit(accepted, own != nil && own.TLS.Load())
		}
	})
}

var errTooManyClients = &exchange.Error{Status: 503, Code: "connection_limit_reached", Detail: "too many connections"}

// maxRefusing bounds the connections that are being told of the limit. Further ones are just closed.
const maxRefusing = 1024

func (s *Server) admit(accepted net.Conn, secure bool) {
	socket, err := sock.New(accepted)
	if err != nil {
		accepted.Close()
		return
	}
	c := newConn(s, socket)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) >= s.limits.Load().MaxConnections {
		s.running.Go(func() {
			defer s.refusing.Add(-1)
			defer c.close()
			if s.refusing.Add(1) <= maxRefusing {
				c.turnAway(secure)
			}
		})
		return
	}
	s.conns[c] = struct{}{}
	s.running.Go(func() {
		c.serve(secure)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
	})
}

// Drain waits for the exchanges under way and closes each connection as it falls idle. When ctx
// ends it cuts the rest, and returns how many they were. Close the listeners first.
func (s *Server) Drain(ctx context.Context) (cut int) {
	s.draining.Store(true)
	s.each((*conn).hurry)
	done := make(chan struct{})
	go func() {
		s.running.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
		s.each(func(c *conn) {
			go c.socket.Close() // it waits for the handler, which it does not interrupt at once
			cut++
		})
	}
	return cut
}

func (s *Server) each(do func(*conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		do(c)
	}
}
