package exchange

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/weirproxy/weir/client"
)

// An Error is a failure that weir answers itself.
type Error struct {
	Status int
	Code   string // an error type of RFC 9209, used in Proxy-Status, logs and metrics
	Detail string // shown to the client, so it names no backend
	Cause  error  // for the log only
	// RetryAfter is the value of that field. A 503 has one in any case.
	RetryAfter string
	Field      Field // one more that the status calls for, such as Allow
}

func (e *Error) Error() string {
	if e.Cause != nil {
		return e.Detail + ": " + e.Cause.Error()
	}
	return e.Detail
}

func (e *Error) Unwrap() error { return e.Cause }

// Because returns a copy of the error with its cause.
func (e Error) Because(cause error) *Error {
	e.Cause = cause
	return &e
}

// Refuse returns the error for a request that weir will not serve.
func Refuse(status int, format string, args ...any) *Error {
	return &Error{Status: status, Code: "http_request_error", Detail: fmt.Sprintf(format, args...)}
}

// NotFound returns the error for what weir knows not to exist.
func NotFound(detail string) *Error {
	return &Error{Status: http.StatusNotFound, Code: "destination_not_found", Detail: detail}
}

// MethodNotAllowed returns the error for a path that takes only other methods.
func MethodNotAllowed(allowed string) *Error {
	refusal := Refuse(http.StatusMethodNotAllowed, "no route takes this method on this path")
	refusal.Field = Field{"Allow", allowed}
	return refusal
}

// Unauthorized returns the error for a request whose credential is missing or bad.
func Unauthorized(challenge, detail string) *Error {
	return &Error{Status: http.StatusUnauthorized, Code: "http_request_denied", Detail: detail, Field: Field{"WWW-Authenticate", challenge}}
}

// RetryIn returns the value of Retry-After for a wait.
func RetryIn(wait time.Duration) string {
	return strconv.FormatInt(max(1, int64((wait+time.Second-1)/time.Second)), 10)
}

// ErrClientGone ends an exchange whose client has hung up. Its status is only ever logged.
var ErrClientGone = &Error{Status: 499, Code: "client_gone", Detail: "the client closed the connection"}

var errInternal = Error{Status: 500, Code: "proxy_internal_error", Detail: "internal error"}

// AsError returns the Error in err, or an internal error caused by it.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return errInternal.Because(err)
}

// Recover turns a panic into an error and logs it. Defer it wherever a goroutine starts work for a
// request, so that a panic costs that request alone.
func Recover(err *error) {
	if value := recover(); value != nil {
		slog.Error("panic", "value", value, "stack", string(debug.Stack()))
		*err = errInternal.Because(fmt.Errorf("panic: %v", value))
	}
}

// ProblemType is the media type of an error's body (RFC 9457).
const ProblemType = "application/problem+json"

// Fail replaces the response by the answer to err.
func (r *Response) Fail(err error) {
	r.Discard()
	r.Err = AsError(err)
	r.Status = r.Err.Status
	r.Header.Add("Content-Type", ProblemType)
	r.Header.Add("Cache-Control", "no-store")
	r.Header.Add("Proxy-Status", "weir; error="+r.Err.Code)
	if r.Status == http.StatusServiceUnavailable || r.Err.RetryAfter != "" {
		r.Header.Add("Retry-After", cmp.Or(r.Err.RetryAfter, "1"))
	}
	if r.Err.Field.Name != "" {
		r.Header = append(r.Header, r.Err.Field)
	}
	problem := client.Error{Title: http.StatusText(r.Status), Status: r.Status, Detail: r.Err.Detail}
	body, _ := json.Marshal(problem) // strings and numbers always encode
	r.Body = Whole(append(body, '\n'))
}
