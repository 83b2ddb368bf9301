package wire

import (
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

// A turn is one exchange on a connection. It is the request's [exchange.Client].
type turn struct {
	*conn
	limits *config.Clients
	req    exchange.Request
	resp   exchange.Response
	upload *upload // the request's body, unless that arrived with the head
	head   []byte

	headArrived     bool // in full, before the turn began
	wasRead         bool
	readErr         error
	expectsContinue bool
	last            bool // the connection ends after this turn
}

var turns = sync.Pool{New: func() any { return &turn{head: make([]byte, 0, 8<<10)} }}

// promptlySent is how much of a response leaves at once. More may still be in the socket when it is
// closed, where a stray byte from the client would destroy it.
const promptlySent = 16 << 10

// run is the life of a request on the wire. It reports whether the connection goes on.
func (t *turn) run() bool {
	defer t.end()
	if err := t.read(); err != nil {
		t.reject(err, time.Second)
		return false
	}
	asksToClose := t.last
	t.server.handler.Handle(&t.req, &t.resp)
	t.respond()
	switch {
	case !t.last:
		t.rest(t.resp.End.Add(t.limits.IdleTimeout))
	case t.upload.unread():
		t.linger = longLinger
	case t.resp.Err != nil || t.resp.Tunnel != nil:
	case !asksToClose || t.resp.Sent > promptlySent || t.reader.Buffered() > 0 || t.hasInput():
		t.linger = time.Second
	}
	return !t.last
}

// read reads the request's head, once.
func (t *turn) read() error {
	if !t.wasRead {
		t.wasRead, t.readErr = true, t.readRequest()
	}
	return t.readErr
}

func (t *turn) reject(err error, linger time.Duration) {
	t.last, t.linger = true, linger
	t.server.handler.Reject(&t.req, &t.resp, err)
	t.respond()
}

func (c *conn) begin() *turn {
	t := turns.Get().(*turn)
	c.turn = t
	c.turns++
	t.conn, t.limits = c, c.server.limits.Load()
	c.socket.WriteTimeout = t.limits.SendTimeout
	c.introduce(&t.req, t)
	return t
}

// introduce fills in what the connection knows of a request.
func (c *conn) introduce(req *exchange.Request, client exchange.Client) {
	req.Scheme, req.Client, req.Peer, req.IP, req.Start = c.scheme, client, c.peer, c.ip, clock.Now()
}

func (t *turn) end() {
	t.turn = nil
	t.req.Reset()
	t.resp.Reset()
	t.conn, t.upload, t.readErr = nil, nil, nil
	t.wasRead, t.expectsContinue, t.last = false, false, false
	turns.Put(t)
}
