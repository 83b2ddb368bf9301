package wire

import (
	"bufio"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/h2"
	"github.com/weirproxy/weir/internal/http1"
	"github.com/weirproxy/weir/internal/sock"
)

// A link carries HTTP: the socket itself, or TLS over it.
type link interface {
	net.Conn
	http1.Conn
	CloseWrite() error
	Gone() bool
}

// A conn is one client's connection. While idle it holds no buffer.
type conn struct {
	server *Server
	socket *sock.Conn
	link   link
	reader *bufio.Reader // nil while idle
	scheme string
	peer   netip.Addr
	ip     string
	idle   atomic.Bool
	turn   *turn         // nil between requests
	linger time.Duration // for how long, at most, after the last response
	turns  int
	h2     atomic.Pointer[h2.Conn] // nil unless it speaks that
}

var readers = sync.Pool{New: func() any { return bufio.NewReader(nil) }}

func newConn(server *Server, socket *sock.Conn) *conn {
	c := &conn{server: server, socket: socket, link: socket, scheme: "http", ip: "unix"}
	c.setPeer(socket.RemoteAddr())
	return c
}

func (c *conn) setPeer(addr net.Addr) {
	if remote, ok := addr.(*net.TCPAddr); ok {
		c.peer = remote.AddrPort().Addr().Unmap().WithZone("")
		c.ip = c.peer.String()
	}
}

// serve is the life of a connection.
func (c *conn) serve(secure bool) {
	defer c.close()
	defer exchange.Recover(new(error))
	var settings *tls.Config
	if secure {
		settings = c.server.tls
	}
	switch protocol, err := c.open(settings, c.server.limits.Load().HeaderTimeout); {
	case err != nil:
		c.refuse(err, time.Second)
	case protocol == "h2":
		c.releaseReader()
		c.serveHTTP2()
	default:
		c.serveHTTP1()
	}
}

func (c *conn) serveHTTP1() {
	for serveReady := c.serveReady; c.socket.Attend(serveReady) == nil && c.turn != nil; {
		if !c.turn.run() {
			break
		}
	}
	if c.linger == 0 { // or an upload was left unread, and might still hold the reader
		c.releaseReader()
	}
}

func (c *conn) takeReader() {
	if c.reader == nil {
		c.reader = readers.Get().(*bufio.Reader)
		c.reader.Reset(c.link)
	}
}

func (c *conn) releaseReader() {
	if c.reader != nil {
		c.reader.Reset(nil)
		readers.Put(c.reader)
		c.reader = nil
	}
}

// trustDrainedAfter is how many requests a connection makes before it is spared the read that would
// find nothing. A client that half-closes right behind a request is then noticed only when a timer
// fires, and such clients make few requests.
const trustDrainedAfter = 4

// serveReady serves the requests that have arrived in full. It is done when the connection has ended,
// or when a turn has to wait for the client, which it cannot do here.
func (c *conn) serveReady() (done bool) {
	c.takeReader()
	for first := true; ; first = false {
		next, err := c.reader.Peek(1)
		if err != nil {
			c.releaseReader()
			return !errors.Is(err, sock.ErrNothingYet)
		}
		if next[0] == '\r' || next[0] == '\n' { // RFC 9112, 2.2: some clients send a line end after a body
			_, _ = c.reader.Discard(1) // it is buffered
			continue
		}
		c.idle.Store(false)
		t := c.begin()
		t.headArrived = http1.HasHead(c.reader)
		if !t.headArrived || t.read() != nil || t.upload != nil || t.req.Upgrade != "" {
			return true
		}
		if !t.run() {
			return true
		}
		if first && c.reader.Buffered() == 0 && c.turns >= trustDrainedAfter {
			c.socket.SpareRead()
		}
	}
}

// turnAway answers a connection that is one too many, without reading a request.
func (c *conn) turnAway(secure bool) {
	if secure {
		if _, err := c.open(c.server.tlsForRefusal, time.Second); err != nil {
			return
		}
	}
	c.refuse(errTooManyClients, 100*time.Millisecond)
}

// refuse answers a connection that will carry no request, unless there is no one to tell.
func (c *conn) refuse(err error, linger time.Duration) {
	if !errors.Is(err, errNoRequest) {
		defer c.begin().end()
		c.turn.reject(err, linger)
	}
}

// rest starts the wait for a request.
func (c *conn) rest(until time.Time) {
	_ = c.socket.SetReadDeadline(until) // a closed socket fails the read
	c.idle.Store(true)
	if c.server.draining.Load() {
		c.hurry()
	}
}

// grace is for a request that is already on its way when a drain begins.
const grace = 200 * time.Millisecond

// hurry ends an idle connection.
func (c *conn) hurry() {
	if multiplexed := c.h2.Load(); multiplexed != nil {
		multiplexed.GoAway(grace)
	} else if c.idle.Load() {
		_ = c.socket.SetReadDeadline(time.Now().Add(grace)) // closed is as good
	}
}

// longLinger is for a client that has good reason to go on sending.
const longLinger = 30 * time.Second

// close first swallows what the client is still sending. Closing a socket with unread input resets it,
// and the reset can destroy the response before the client reads it (RFC 9112, 9.6).
func (c *conn) close() {
	defer c.link.Close()
	if c.linger == 0 || c.link.CloseWrite() != nil {
		return
	}
	discard := make([]byte, 16<<10)
	for end := time.Now().Add(c.linger); time.Now().Before(end); {
		_ = c.socket.SetReadDeadline(time.Now().Add(min(c.linger, 2*time.Second))) // a closed socket fails the read
		if _, err := c.socket.Read(discard); err != nil {
			return
		}
	}
}

// Gone reports whether the client has hung up.
func (c *conn) Gone() bool { return c.link.Gone() }

func (c *conn) hasInput() bool {
	pending, _ := c.socket.Probe()
	return pending
}
