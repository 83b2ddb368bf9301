package wire

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/h2"
	"github.com/weirproxy/weir/internal/http1"
)

// An upload is a request body on its way in. It may be read and closed by different goroutines.
type upload struct {
	http1.BodyReader
	turn          *turn
	closed, whole atomic.Bool
}

var errUploadClosed = errors.New("the request body is no longer wanted")

func (u *upload) Read(p []byte) (int, error) {
	t := u.turn
	if t.expectsContinue {
		t.Inform(http.StatusContinue, nil)
	}
	t.socket.SetReadPause(t.limits.BodyTimeout)
	if u.closed.Load() {
		return 0, errUploadClosed
	}
	n, err := u.BodyReader.Read(p)
	switch {
	case u.Whole():
		u.whole.Store(true)
	case u.closed.Load():
		err = errUploadClosed
	case err != nil:
		err = readError(err, "body")
	}
	return n, err
}

// Close interrupts a Read that is waiting for the client.
func (u *upload) Close() error {
	u.closed.Store(true)
	return u.turn.socket.SetReadDeadline(time.Now())
}

// Watch does nothing: a read from a client fails by itself when the client leaves.
func (u *upload) Watch(exchange.Client) {}

func (u *upload) unread() bool { return u != nil && !u.whole.Load() }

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
