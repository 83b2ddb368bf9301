package upstream

import (
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/http1"
)

// An upload copies a request's body to the origin while the response is being read, since an origin
// may answer early or echo as it reads. All its methods but start accept a nil upload.
type upload struct {
	conn    *conn
	body    exchange.Body
	timeout time.Duration

	done              chan struct{} // nil until started
	readErr, writeErr error         // set before done is closed

	mu      sync.Mutex
	replied bool // the response's head has come, so its timeout is over
	wanted  bool // the origin still reads the body after its response
}

func (u *upload) chunked() bool { return u.body.Length == exchange.Unknown }

func (u *upload) waiting() bool { return u != nil && u.done == nil }

func (u *upload) start(client exchange.Client) {
	if client != nil {
		client.Inform(http.StatusContinue, nil)
	}
	u.done = make(chan struct{})
	socket := u.conn.socket
	_ = socket.SetReadDeadline(time.Time{}) // the origin's time starts when it has the whole request
	go func() {
		defer close(u.done)
		u.copy()
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.readErr != nil {
			socket.Close() // the origin must not take a cut body for a whole one
		} else if !u.replied {
			wait := u.timeout
			if isTimeout(u.writeErr) {
				wait = 0
			}
			_ = socket.SetReadDeadline(time.Now().Add(wait)) // a closed socket fails the read
		}
	}()
}

func (u *upload) copy() {
	defer exchange.Recover(&u.readErr)
	_, u.readErr, u.writeErr = http1.WriteStream(u.conn.link, nil, u.body.Stream, u.chunked())
}

// answered records that the response's head has come, and whether the origin wants the rest.
func (u *upload) answered(wanted bool) {
	if u != nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.replied, u.wanted = true, wanted
	}
}

func (u *upload) running() bool {
	if u == nil || u.done == nil {
		return false
	}
	select {
	case <-u.done:
		return false
	default:
		return true
	}
}

// complete reports whether the origin got the whole body. It waits for one that is still wanted.
func (u *upload) complete() bool {
	if u == nil {
		return true
	}
	if u.done == nil || !u.wanted && u.running() {
		return false
	}
	<-u.done
	return u.readErr == nil && u.writeErr == nil
}

// stop ends the upload, whose connection must be closed, and returns the client's fault if any.
func (u *upload) stop() error {
	if u == nil || u.done == nil {
		return nil
	}
	u.body.Stream.Close()
	<-u.done
	if fault, ok := errors.AsType[*exchange.Error](u.readErr); ok {
		return fault
	}
	return nil
}
