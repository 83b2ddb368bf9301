package upstream

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/http1"
	"github.com/weirproxy/weir/internal/sock"
)

const (
	maxResponseHead = 128 << 10
	maxInterim      = 32
	// continueWait is how long an origin has to refuse a body before the client is told to send it.
	continueWait  = 250 * time.Millisecond
	shortBodyWait = 100 * time.Millisecond
)

// A link carries HTTP: the socket itself, or TLS over it.
type link interface {
	io.Reader
	http1.Conn
	CloseWrite() error
}

type tlsLink struct{ *tls.Conn }

func (l tlsLink) WriteBoth(a, b []byte) (int, error) {
	n, err := l.Write(a)
	if err != nil {
		return n, err
	}
	m, err := l.Write(b)
	return n + m, err
}

// A conn is one connection to a server. It carries one exchange at a time.
type conn struct {
	server    *server
	socket    *sock.Conn
	link      link
	reader    *bufio.Reader
	head      []byte
	idleSince time.Time // zero until its first exchange has ended

	// mayTrail says that bytes might yet follow the last response: a faulty origin sends the body that
	// the response should not have had, and over TLS part of a record can be out of sight.
	mayTrail bool
	hot      bool // it was taken from the pool too soon to need a probe

	upload *upload // the exchange's streamed request body, if it has one
}

// roundTrip sends a request and reads the response's head. Whatever the result, it sees to it that
// the connection is closed or returned to the pool.
func (c *conn) roundTrip(call *call, now time.Time) error {
	req, timeout := call.req, max(call.due.Sub(now), time.Millisecond)
	call.sent, c.socket.WriteTimeout = now, timeout
	_ = c.socket.SetReadDeadline(now.Add(timeout)) // a closed socket fails the write
	if body := req.Body; body.Stream != nil {
		body.Stream = &pacedBody{Stream: body.Stream, lease: call.place.leased()}
		c.upload = &upload{conn: c, body: body, timeout: timeout}
	}
	if call.client() != nil {
		c.socket.Watch(req.Client, now)
		if c.hot {
			c.socket.ExpectAnswer()
		}
	}

	err := c.sendHead(call.config, req)
	if err == nil {
		err = c.receive(call)
	}
	if err != nil {
		c.close()
		return cmp.Or(c.upload.stop(), err)
	}
	return nil
}

// sendHead writes the request's head, with the body if that is in memory.
func (c *conn) sendHead(cfg *config.Upstream, req *exchange.Request) error {
	if c.head == nil {
		c.head = make([]byte, 0, 2<<10)
	}
	head := http1.AppendRequestLine(c.head[:0], req.Method, req.Target)
	head = http1.AppendField(head, "Host", cmp.Or(cfg.Host, req.Host, c.server.url.Host))
	head = http1.AppendFields(head, req.Header)
	if req.Header.Has("TE") {
		head = http1.AppendField(head, "Connection", "TE")
	}
	head = http1.AppendFraming(head, http1.Framing{
		Length:  req.Body.Length,
		Chunked: c.upload != nil && c.upload.chunked(),
		Upgrade: req.Upgrade,
	})
	n, err := http1.WriteWhole(c.link, head, req.Body.Bytes)
	if err != nil {
		return writeError(err, n > 0 || c.server.tls != nil) // TLS does not count a partial record
	}
	return nil
}

func (c *conn) receive(call *call) error {
	req, resp := call.req, call.resp
	framing, err := c.readFinalHead(req, resp)
	if err != nil {
		return err
	}
	resp.Arrived = clock.Now()
	c.socket.Watch(nil, resp.Arrived)
	if resp.Status == http.StatusSwitchingProtocols {
		return c.switchProtocols(req, resp, framing)
	}
	if resp.Status == http.StatusRequestTimeout && !c.idleSince.IsZero() && isRepeatable(req) {
		return readError(io.EOF, false) // how some servers announce that they close an idle connection
	}

	reusable := !framing.Close
	announced := framing.Length
	bodiless := req.Method == http.MethodHead || exchange.HasNoBody(resp.Status)
	c.mayTrail = bodiless || c.server.tls != nil
	if bodiless {
		framing = http1.Framing{}
	} else if announced == exchange.Unknown && !framing.Chunked {
		reusable = false
	}
	c.upload.answered(reusable && resp.Status < 300)
	if framing.Length > int64(c.reader.Buffered()) && call.canRepeat() {
		if err := c.awaitShortBody(framing.Length, resp.Arrived); err != nil {
			return err
		}
	}
	if body, ok := c.arrivedWhole(framing, &resp.Scratch); ok {
		resp.Body = body
		if bodiless {
			resp.Body.Length = announced
		}
		c.finish(reusable, resp.Arrived)
		return nil
	}
	body := &download{BodyReader: http1.NewBodyReader(c.reader, framing), conn: c, reusable: reusable}
	body.cutByBuffer = c.server.tls == nil && !framing.Chunked && c.reader.Buffered() > c.reader.Size()/2
	if resp.Header.IsEventStream() {
		_ = c.socket.SetReadDeadline(time.Time{}) // events may be far apart
	} else {
		c.socket.SetReadPause(call.config.BodyTimeout)
	}
	resp.Body = exchange.Body{Stream: body, Length: announced}
	return nil
}

// awaitShortBody keeps a head from the client while its body is likely to follow at once, so that another
// server can still answer if this one dies between the two.
func (c *conn) awaitShortBody(length int64, now time.Time) error {
	if length > int64(c.reader.Size()) {
		return nil
	}
	_ = c.socket.SetReadDeadline(now.Add(shortBodyWait)) // a closed socket fails the read
	if _, err := c.reader.Peek(int(length)); err != nil && !isTimeout(err) {
		return bodyError(err)
	}
	return nil
}

// arrivedWhole returns a body that came with its head, which frees the connection at once.
func (c *conn) arrivedWhole(framing http1.Framing, scratch *exchange.Scratch) (exchange.Body, bool) {
	switch {
	case c.upload.running():
		return exchange.Body{}, false
	case framing.Chunked:
		return http1.BufferedChunks(c.reader, scratch)
	}
	return http1.Buffered(c.reader, framing, scratch)
}

// readFinalHead relays interim responses, and starts the upload when the origin is ready for it.
func (c *conn) readFinalHead(req *exchange.Request, resp *exchange.Response) (http1.Framing, error) {
	for interim := range maxInterim {
		if c.upload.waiting() && (!req.Header.Lists("Expect", "100-continue") || c.ignoresExpect()) {
			c.upload.start(req.Client)
		}
		if _, err := c.reader.Peek(1); err != nil {
			return http1.Framing{}, readError(err, interim > 0)
		}
		framing, err := http1.ReadResponse(c.reader, maxResponseHead, resp)
		switch {
		case err != nil:
			return framing, readError(err, true)
		case resp.Status >= 200 || resp.Status == http.StatusSwitchingProtocols:
			return framing, nil
		case resp.Status == http.StatusContinue && c.upload.waiting():
			c.upload.start(req.Client)
		case resp.Status != http.StatusContinue && req.Client != nil:
			req.Client.Inform(resp.Status, resp.Header)
		}
	}
	return http1.Framing{}, readError(http1.SyntaxError("too many interim responses"), true)
}

// ignoresExpect reports whether the origin is waiting for the body without asking (RFC 9110, 10.1.1).
func (c *conn) ignoresExpect() bool {
	silent := c.silentUntil(time.Now().Add(continueWait))
	_ = c.socket.SetReadDeadline(time.Now().Add(c.upload.timeout)) // a closed socket fails the read
	return silent
}

func (c *conn) silentUntil(deadline time.Time) bool {
	_ = c.socket.SetReadDeadline(deadline) // a closed socket fails the read
	_, err := c.reader.Peek(1)
	return errors.Is(err, os.ErrDeadlineExceeded)
}

func (c *conn) switchProtocols(req *exchange.Request, resp *exchange.Response, framing http1.Framing) error {
	offered := exchange.Header{{Name: "Upgrade", Value: req.Upgrade}}
	name, _, _ := strings.Cut(framing.Upgrade, ",")
	if !offered.Lists("Upgrade", name) {
		return readError(http1.SyntaxError("a switch to a protocol that was not asked for"), true)
	}
	_ = c.socket.SetReadDeadline(time.Time{}) // a closed socket ends the tunnel
	resp.Header.Add("Connection", "Upgrade")
	resp.Header.Add("Upgrade", framing.Upgrade)
	resp.Tunnel = &tunnel{conn: c}
	return nil
}

// finish ends an exchange whose response has been read, or given up on.
func (c *conn) finish(reusable bool, now time.Time) {
	// Bytes beyond the response would be taken for the next client's.
	if reusable && c.upload.complete() && !c.hasLeftovers(now) {
		c.upload = nil
		c.idleSince = now
		c.server.putIdle(c)
		return
	}
	c.close()
	_ = c.upload.stop() // the response is out, so the upload's fate has no one to tell
}

func (c *conn) hasLeftovers(now time.Time) bool {
	if c.server.tls == nil {
		return c.reader.Buffered() > 0
	}
	return !c.silentUntil(now) // which also looks at the records that TLS has read ahead
}

func (c *conn) close() {
	c.server.active.Add(-1)
	c.socket.Close()
}
