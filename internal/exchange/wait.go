package exchange

import (
	"context"
	"net/http"
	"time"
)

// Haste says whether a request may wait for anything outside the process.
type Haste uint8

// The degrees of haste.
const (
	Patient Haste = iota
	NoWait        // it ends with ErrWouldWait, and may be made again
	Overdue       // it fails with ErrOverdue, which a stale copy or a fallback may hide
)

// The errors of a request in haste. No client sees the first.
var (
	ErrWouldWait = &Error{Status: http.StatusProcessing, Code: "proxy_internal_error", Detail: "the request would have to wait"}
	ErrOverdue   = &Error{Status: http.StatusGatewayTimeout, Code: "http_response_timeout", Detail: "there is no time left to ask the backend"}
)

// Err returns nil if the request may wait.
func (h Haste) Err() error { return [...]error{nil, ErrWouldWait, ErrOverdue}[h] }

// Await waits for a value on c, or its closing. It returns ErrClientGone if the client, which may be
// nil, leaves first.
func Await[T any](client Client, c <-chan T) (value T, err error) {
	for tick := time.Tick(500 * time.Millisecond); ; {
		select {
		case value = <-c:
			return value, nil
		case <-tick:
			if client != nil && client.Gone() {
				return value, ErrClientGone
			}
		}
	}
}

// Pause is Await for a request that has yet to meet the cache, which must know how late it is.
func Pause[T any](req *Request, c <-chan T) error {
	if err := req.Haste.Err(); err != nil {
		return err
	}
	_, err := Await(req.Client, c)
	req.Waited = time.Since(req.Start)
	return err
}

// Until is the client of a request that weir makes itself. It is gone when its context ends.
type Until struct{ context.Context }

// Gone reports whether the context has ended.
func (u Until) Gone() bool { return u.Err() != nil }

// Inform does nothing.
func (Until) Inform(int, Header) {}
