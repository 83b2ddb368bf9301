package wire

import (
	"bufio"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/sock"
)

// A conn is one client's connection. While idle it holds only its read buffer.
type conn struct {
	server *Server
	socket *sock.Conn
	reader *bufio.Reader
	peer   netip.Addr
	ip     string
	idle   atomic.Bool
}

// A turn is one exchange on a connection. It is the request's [exchange.Client].
type turn struct {
	*conn
	limits *config.Clients
	req    exchange.Request
	resp   exchange.Response
	upload *upload // the request's body, unless that arrived with the head
	head   []byte

	expectsContinue bool
	last            bool // the connection ends after this turn
}

var turns = sync.Pool{New: func() any { return &turn{head: make([]byte, 0, 4<<10)} }}

func newConn(server *Server, socket *sock.Conn) *conn {
	c := &conn{server: server, socket: socket, ip: "unix"}
	if remote, ok := socket.RemoteAddr().(*net.TCPAddr); ok {
		c.peer = remote.AddrPort().Addr().Unmap().WithZone("")
		c.ip = c.peer.String()
	}
	return c
}

func (c *conn) serve() {
	defer c.socket.Close()
	defer exchange.Recover(new(error))
	c.reader = bufio.NewReader(c.socket)
	deadline := time.Now().Add(c.server.limits.Load().HeaderTimeout)
	for c.awaitRequest(deadline) {
		t := c.begin()
		t.run()
		deadline = t.resp.End.Add(t.limits.IdleTimeout)
		if last := t.end(); last {
			return
		}
	}
}

// run is the life of a request on the wire.
func (t *turn) run() {
	if err := t.readRequest(); err != nil {
		t.reject(err)
		t.linger(time.Second)
		return
	}
	t.server.handler.Handle(&t.req, &t.resp)
	t.respond()
	if t.last && (t.upload.unread() || t.reader.Buffered() > 0) {
		t.linger(30 * time.Second)
	}
}

func (t *turn) reject(err error) {
	t.last = true
	t.server.handler.Reject(&t.req, &t.resp, err)
	t.respond()
}

// turnAway answers a connection without reading from it.
func (c *conn) turnAway(err error) {
	defer c.socket.Close()
	t := c.begin()
	t.reject(err)
	t.linger(100 * time.Millisecond)
	t.end()
}

func (c *conn) awaitRequest(deadline time.Time) bool {
	_ = c.socket.SetReadDeadline(deadline) // a closed socket fails the read
	c.idle.Store(true)
	if c.server.draining.Load() {
		c.hurry()
	}
	_, err := c.reader.Peek(1)
	c.idle.Store(false)
	return err == nil
}

// hurry ends an idle connection, after a moment's grace for a request that is already on its way.
func (c *conn) hurry() {
	if c.idle.Load() {
		_ = c.socket.SetReadDeadline(time.Now().Add(200 * time.Millisecond)) // closed is as good
	}
}

func (c *conn) begin() *turn {
	t := turns.Get().(*turn)
	t.conn, t.limits = c, c.server.limits.Load()
	c.socket.WriteTimeout = t.limits.SendTimeout
	t.req.Scheme, t.req.Client, t.req.Peer, t.req.IP, t.req.Start = "http", t, c.peer, c.ip, clock.Now()
	return t
}

func (t *turn) end() (last bool) {
	last = t.last
	t.req.Reset()
	t.resp.Reset()
	t.conn, t.upload, t.expectsContinue, t.last = nil, nil, false, false
	turns.Put(t)
	return last
}

// linger swallows what the client is still sending. Closing a socket with unread input resets it,
// and the reset can destroy the response before the client reads it (RFC 9112, 9.6).
func (c *conn) linger(atMost time.Duration) {
	if c.socket.CloseWrite() != nil {
		return
	}
	discard := make([]byte, 16<<10)
	for end := time.Now().Add(atMost); time.Now().Before(end); {
		_ = c.socket.SetReadDeadline(time.Now().Add(min(atMost, 2*time.Second))) // a closed socket fails the read
		if _, err := c.socket.Read(discard); err != nil {
			return
		}
	}
}

// Gone reports whether the client has hung up.
func (c *conn) Gone() bool {
	_, closed := c.socket.Probe()
	return closed
}
