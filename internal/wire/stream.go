package wire

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

// A stream is one exchange on an HTTP/2 connection. It is the request's [exchange.Client].
type stream struct {
	conn   *conn
	limits *config.Clients
	in     *http.Request
	out    streamWriter
	req    exchange.Request
	resp   exchange.Response
	upload *streamUpload // nil without a body
}

// A streamWriter is what the HTTP/2 library's ResponseWriter can do.
type streamWriter interface {
	http.ResponseWriter
	FlushError() error
	SetWriteDeadline(time.Time) error
}

var streams = sync.Pool{New: func() any { return new(stream) }}

// serveStream is the life of an HTTP/2 request.
func (c *conn) serveStream(w http.ResponseWriter, r *http.Request) {
	s := streams.Get().(*stream)
	defer s.end()
	s.conn, s.limits, s.in, s.out = c, c.server.limits.Load(), r, w.(streamWriter)
	req, resp := &s.req, &s.resp
	c.introduce(req, s)
	if err := s.readRequest(); err != nil {
		c.server.handler.Reject(req, resp, err)
	} else {
		c.server.handler.Handle(req, resp)
	}
	if !respond(req, resp, s.send) {
		panic(http.ErrAbortHandler) // resets the stream, so that a cut body does not look whole
	}
	if s.upload != nil && !s.upload.whole && s.out.FlushError() == nil {
		s.upload.linger()
	}
}

func (s *stream) end() {
	s.req.Reset()
	s.resp.Reset()
	s.conn, s.in, s.out, s.upload = nil, nil, nil, nil
	streams.Put(s)
}

// Gone reports whether the client has reset the stream or hung up.
func (s *stream) Gone() bool { return s.in.Context().Err() != nil }

// Inform sends an interim response. The library sends 100 Continue itself, when the body is first read.
func (s *stream) Inform(status int, header exchange.Header) {
	if status != http.StatusContinue {
		s.sendHead(status, header, exchange.Unknown)
	}
}

func (s *stream) send() (err error) {
	resp := &s.resp
	defer exchange.Recover(&err)
	defer resp.Body.Discard()
	if s.Gone() {
		return exchange.ErrClientGone
	}
	length := resp.Body.Length
	if exchange.HasNoBody(resp.Status) {
		length = exchange.Unknown
	}
	if s.conn.server.draining.Load() { // for a connection that opened as the drain began
		s.out.Header().Set("Connection", "close") // which the library turns into GOAWAY
	}
	s.sendHead(resp.Status, resp.Header, length)
	switch {
	case s.req.Method == http.MethodHead || exchange.HasNoBody(resp.Status):
		return nil
	case resp.Body.Stream == nil:
		return s.sendPiece(resp.Body.Bytes)
	default:
		return s.sendStream(resp.Body.Stream)
	}
}

func (s *stream) sendHead(status int, header exchange.Header, length int64) {
	fields := s.out.Header()
	// The library makes up a type and a length unless the keys are there. The second key also makes it
	// copy the fields of an interim response, which it might otherwise still read when they are cleared.
	fields["Content-Type"], fields["Content-Length"] = nil, nil
	if length != exchange.Unknown {
		fields["Content-Length"] = []string{strconv.FormatInt(length, 10)}
	}
	addFields(fields, "", header)
	s.out.WriteHeader(status)
	clear(fields)
}

// addFields copies each string by itself, because the library's tables keep some for as long as the
// connection lasts.
func addFields(to http.Header, prefix string, header exchange.Header) {
	for _, f := range header {
		name := prefix + http.CanonicalHeaderKey(strings.Clone(f.Name))
		to[name] = append(to[name], strings.Clone(f.Value))
	}
}

// sendStep is how much of a body the client must take within each send timeout.
const sendStep = 16 << 10

// sendPiece may leave its last bytes in the library's buffer, under a deadline that still runs.
func (s *stream) sendPiece(piece []byte) error {
	for step := range slices.Chunk(piece, sendStep) {
		_ = s.out.SetWriteDeadline(clock.Now().Add(s.limits.SendTimeout)) // it cannot fail
		n, err := s.out.Write(step)
		if s.resp.Sent += int64(n); err != nil {
			return exchange.ErrClientGone
		}
	}
	return nil
}

var pieces = sync.Pool{New: func() any { return new([2 * sendStep]byte) }}

func (s *stream) sendStream(body exchange.Stream) error {
	if s.resp.Header.IsEventStream() {
		s.conn.socket.KeepAlive()
	}
	body.Watch(s)
	if s.out.FlushError() != nil {
		return exchange.ErrClientGone
	}
	buffer := pieces.Get().(*[2 * sendStep]byte)
	defer pieces.Put(buffer)
	if _, err := io.CopyBuffer(s, body, buffer[:]); err != nil {
		return err
	}
	addFields(s.out.Header(), http.TrailerPrefix, body.Trailer())
	return nil
}

// Write sends one piece of a streamed body at once.
func (s *stream) Write(piece []byte) (int, error) {
	if s.sendPiece(piece) != nil || s.out.FlushError() != nil {
		return 0, exchange.ErrClientGone
	}
	return len(piece), s.out.SetWriteDeadline(time.Time{}) // the wait for the next piece is not the client's
}
