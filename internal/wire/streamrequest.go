package wire

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/http1"
)

func (s *stream) readRequest() error {
	in, req := s.in, &s.req
	framing, err := http1.ConvertRequest(in, int(s.limits.MaxHeader)+headSlack, req)
	req.Proto, req.Body.Length = in.Proto, framing.Length
	switch {
	case err != nil:
		return readError(err, "header")
	case req.Method == http.MethodConnect:
		return errConnect
	case req.Target[0] != '/' && req.Target != "*":
		req.Target = "" // it may hold a password, and would be logged
		return exchange.Refuse(http.StatusBadRequest, "the request's target is not a path")
	case in.ContentLength == 0 && framing.Length > 0:
		return exchange.Refuse(http.StatusBadRequest, "the request has a content-length and no body")
	case in.ContentLength == 0:
		return nil
	}

	s.upload = &streamUpload{in: in, timeout: s.limits.BodyTimeout}
	if expectsContinue(in) {
		req.Header.Add("Expect", "100-continue")
	} else if req.IsRead() { // some clients end even a GET with an empty frame of its own
		if _, err := s.upload.Read(nil); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	if req.Body.Stream = s.upload; len(in.Trailer) > 0 {
		req.Body.Length = exchange.Unknown // only chunks can carry a trailer to the origin
	}
	return nil
}

// expectsContinue finds the one trace of an Expect field that the library leaves.
func expectsContinue(in *http.Request) bool {
	field := reflect.Indirect(reflect.ValueOf(in.Body)).FieldByName("needsContinue")
	return field.Kind() == reflect.Bool && field.Bool()
}

// A streamUpload is an upload over HTTP/2. The library fails one that is not of its announced length.
type streamUpload struct {
	in           *http.Request
	timeout      time.Duration
	trailer      exchange.Header
	whole        bool
	closed, late atomic.Bool
}

func (u *streamUpload) Read(p []byte) (int, error) {
	timer := time.AfterFunc(u.timeout, func() {
		u.late.Store(true)
		u.in.Body.Close()
	})
	n, err := u.in.Body.Read(p)
	timer.Stop()
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, io.EOF):
		u.whole = true
		if u.trailer, err = http1.ConvertTrailer(u.in.Trailer); err == nil {
			return n, io.EOF
		}
	case u.closed.Load():
		return n, errUploadClosed
	case u.late.Load():
		err = os.ErrDeadlineExceeded
	case u.in.Context().Err() != nil:
		return n, exchange.ErrClientGone
	}
	return n, readError(err, "body")
}

// Close interrupts a Read that is waiting for the client.
func (u *streamUpload) Close() error {
	u.closed.Store(true)
	return u.in.Body.Close()
}

// linger gives a client that is still sending a moment to read the response. The stream is reset next,
// and some clients drop a response that arrives together with its reset.
func (u *streamUpload) linger() {
	moment, cancel := context.WithTimeout(u.in.Context(), 100*time.Millisecond)
	defer cancel()
	context.AfterFunc(moment, func() { u.Close() })
	if !expectsContinue(u.in) { // or a read would ask for the body
		if _, err := io.Copy(io.Discard, u.in.Body); err == nil {
			return
		}
	}
	<-moment.Done()
}

func (u *streamUpload) Trailer() exchange.Header { return u.trailer }

// Watch does nothing: a read from a client fails by itself when the client leaves.
func (u *streamUpload) Watch(exchange.Client) {}
