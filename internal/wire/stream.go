package wire

import (
	"io"
	"net/http"
	"sync"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/h2"
	"github.com/weirproxy/weir/internal/http1"
)

func (c *conn) serveHTTP2() {
	limits := c.Limits()
	c.socket.WriteTimeout = limits.SendTimeout
	c.idle.Store(false)
	multiplexed := h2.NewConn(c.link, c, 4*(int(limits.MaxHeader)+http1.HeadSlack)) // which leaves room to answer 431
	c.h2.Store(multiplexed)
	if c.server.draining.Load() {
		multiplexed.GoAway(grace)
	}
	if multiplexed.Serve() {
		c.linger = longLinger // a client sends window updates for as long as it reads
	}
}

// Limits implements [h2.Host].
func (c *conn) Limits() *config.Clients { return c.server.limits.Load() }

// A stream is one exchange on an HTTP/2 connection. It is the request's [exchange.Client].
type stream struct {
	*h2.Stream
	conn   *conn
	req    exchange.Request
	resp   exchange.Response
	upload *streamUpload // nil without a body
	isHead bool          // also if the request is refused unread
}

var streams = sync.Pool{New: func() any { return new(stream) }}

// Serve is the life of an HTTP/2 request.
func (c *conn) Serve(in *h2.Stream) {
	defer exchange.Recover(new(error))
	s := streams.Get().(*stream)
	defer s.end()
	s.Stream, s.conn = in, c
	req, resp := &s.req, &s.resp
	c.introduce(req, s)
	err := s.readRequest()
	s.Head = nil // a few bytes on the wire can make it large, and the client decides how long this takes
	if err != nil {
		c.server.handler.Reject(req, resp, err)
	} else {
		c.server.handler.Handle(req, resp)
	}
	respond(req, resp, s.send)
}

func (s *stream) end() {
	s.req.Reset()
	s.resp.Reset()
	s.Stream, s.conn, s.upload = nil, nil, nil
	streams.Put(s)
}

// Inform sends an interim response, unless the client would not expect it.
func (s *stream) Inform(status int, header exchange.Header) {
	if status != http.StatusContinue {
		_ = s.WriteHead(status, header, false) // the final response meets the same failure
	} else if s.upload != nil {
		s.upload.invite()
	}
}

func (s *stream) send() (err error) {
	resp := &s.resp
	defer exchange.Recover(&err)
	defer resp.Body.Discard()
	if s.upload != nil {
		s.upload.decline()
	}
	if resp.Body.Length != exchange.Unknown && !exchange.HasNoBody(resp.Status) {
		resp.Header.Add("Content-Length", resp.Scratch.Int(resp.Body.Length))
	}
	if !resp.Header.Has("Date") {
		resp.Header.Add("Date", clock.Date())
	}
	bodiless := s.isHead || exchange.HasNoBody(resp.Status) || resp.Body.Stream == nil && len(resp.Body.Bytes) == 0
	switch {
	case s.WriteHead(resp.Status, resp.Header, bodiless) != nil:
		return exchange.ErrClientGone
	case bodiless:
		return nil
	case resp.Body.Stream == nil:
		return s.sendPiece(resp.Body.Bytes, true)
	default:
		return s.sendStream(resp.Body.Stream)
	}
}

func (s *stream) sendPiece(piece []byte, end bool) error {
	n, err := s.WriteData(piece, end)
	s.resp.Sent += int64(n)
	if err != nil {
		return exchange.ErrClientGone
	}
	return nil
}

var pieces = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func (s *stream) sendStream(body exchange.Stream) error {
	if s.resp.Header.IsEventStream() {
		s.conn.socket.KeepAlive()
	}
	body.Watch(s)
	buffer := pieces.Get().(*[32 << 10]byte)
	defer pieces.Put(buffer)
	if _, err := io.CopyBuffer(s, body, buffer[:]); err != nil {
		return err
	}
	if trailer := body.Trailer(); len(trailer) == 0 {
		return s.sendPiece(nil, true)
	} else if s.WriteHead(0, trailer, true) != nil {
		return exchange.ErrClientGone
	}
	return nil
}

// Write sends one piece of a streamed body at once.
func (s *stream) Write(piece []byte) (int, error) { return len(piece), s.sendPiece(piece, false) }
