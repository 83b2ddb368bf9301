// Package problem makes the errors that the API answers with a status of their own. Any other error gets 400.
package problem

import (
	"fmt"
	"net/http"

	"github.com/weirproxy/weir/client"
)

// ErrStopping refuses what comes during a shutdown.
var ErrStopping = New(http.StatusServiceUnavailable, "weir is stopping")

// New returns a refusal with a status.
func New(status int, format string, args ...any) *client.Error {
	return &client.Error{Status: status, Detail: fmt.Sprintf(format, args...)}
}

// Conflict refuses a call that does not fit the state of what it names.
func Conflict(format string, args ...any) *client.Error {
	return New(http.StatusConflict, format, args...)
}

// Unavailable refuses a call that may succeed later.
func Unavailable(why error) *client.Error { return New(http.StatusServiceUnavailable, "%v", why) }

// Unconfirmed answers a write that may or may not be stored.
func Unconfirmed(why error) *client.Error {
	return New(http.StatusServiceUnavailable, "the store has not confirmed the write (%v); try again, with the same idempotency key", why)
}
