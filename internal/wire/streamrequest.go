package wire

import (
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/h2"
	"github.com/weirproxy/weir/internal/http1"
)

func (s *stream) readRequest() error {
	req := &s.req
	method := s.Head.PseudoValue("method")
	if s.isHead = method == http.MethodHead; method == http.MethodConnect {
		req.Method = method
		return errConnect
	}
	framing, err := http1.ConvertRequest(s.Head, int(s.conn.Limits().MaxHeader)+http1.HeadSlack, req)
	req.Proto, req.Body.Length = "HTTP/2.0", framing.Length
	switch {
	case err != nil:
		return readError(err, "header")
	case req.Target[0] != '/' && req.Target != "*":
		req.Target = "" // it may hold a password, and would be logged
		return exchange.Refuse(http.StatusBadRequest, "the request's target is not a path")
	case !s.HasBody && framing.Length > 0:
		return errWrongLength
	case !s.HasBody:
		return nil
	}

	expects := req.Header.Lists("Expect", "100-continue")
	s.upload = &streamUpload{in: s.Stream, length: framing.Length, expects: expects}
	if framing.Length == 0 || req.IsRead() && !expects { // some clients end even a GET with an empty frame of its own
		if _, err := s.upload.Read(nil); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	if req.Body.Stream = s.upload; req.Header.Has("Trailer") {
		req.Body.Length = exchange.Unknown // only chunks can carry a trailer to the origin
	}
	return nil
}

var errWrongLength = exchange.Refuse(http.StatusBadRequest, "the request's body is not of its content-length")

// A streamUpload is an upload over HTTP/2.
type streamUpload struct {
	in           *h2.Stream
	length, read int64
	trailer      exchange.Header

	expects bool // 100 Continue
	settled sync.Once
}

// invite sends 100 Continue if the client waits for that, and decline makes sure that none follows.
func (u *streamUpload) invite() {
	if u.expects {
		u.settled.Do(func() { _ = u.in.WriteHead(http.StatusContinue, nil, false) }) // the read meets the same failure
	}
}

func (u *streamUpload) decline() { u.settled.Do(func() {}) }

func (u *streamUpload) Read(p []byte) (int, error) {
	u.invite()
	n, err := u.in.Read(p)
	u.read += int64(n)
	switch ended := errors.Is(err, io.EOF); {
	case u.length != exchange.Unknown && (u.read > u.length || ended && u.read < u.length || u.length == 0 && err == nil):
		return 0, errWrongLength
	case err == nil:
		return n, nil
	case ended:
		if u.trailer, err = http1.ConvertTrailer(u.in.Trailer()); err == nil {
			return n, io.EOF
		}
	case errors.Is(err, h2.ErrUnwanted):
		return 0, errUploadClosed
	case errors.Is(err, h2.ErrGone):
		return 0, exchange.ErrClientGone
	}
	return 0, readError(err, "body")
}

// Close interrupts a Read that is waiting for the client.
func (u *streamUpload) Close() error {
	u.in.CloseRead()
	return nil
}

func (u *streamUpload) Trailer() exchange.Header { return u.trailer }

// Watch does nothing: a read from a client fails by itself when the client leaves.
func (u *streamUpload) Watch(exchange.Client) {}
