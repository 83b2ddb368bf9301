package upstream

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"syscall"
	"time"

	"github.com/weirproxy/weir/internal/bulkhead"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/http1"
	"github.com/weirproxy/weir/internal/metrics"
	"github.com/weirproxy/weir/internal/sock"
)

// These mark the failures after which a request might be sent again.
var (
	errNotSent    = errors.New("nothing was sent")
	errUnanswered = errors.New("nothing was received")
)

func failure(status int, code, detail string, cause error) *exchange.Error {
	return &exchange.Error{Status: status, Code: code, Detail: detail, Cause: cause}
}

var refusals = [...]exchange.Error{
	metrics.PoolFull:     {Code: "connection_limit_reached", Detail: "the backend's pool and its queue are full"},
	metrics.QueueTimeout: {Code: "connection_limit_reached", Detail: "the backend's pool stayed full for too long"},
	metrics.Overload:     {Code: "connection_limit_reached", Detail: "the backend's pool is full, and more requests arrive than it can serve"},
	metrics.BreakerOpen:  {Code: "destination_unavailable", Detail: "the backend is failing, so its breaker is open"},
	metrics.NoServer:     {Code: "destination_unavailable", Detail: "all of the backend's servers are drained or down"},
}

// refuse counts a request that is not sent, and returns its answer.
func (u *Upstream) refuse(why metrics.Refusal, wait time.Duration) error {
	u.metrics.Refuse(why)
	err := refusals[why].Because(errNotSent)
	err.Status, err.RetryAfter = 503, strconv.Itoa(max(1, int(math.Ceil(wait.Seconds()))))
	return err
}

// IsRefusal reports whether an error says that weir has kept a request from an upstream.
func IsRefusal(err error) bool {
	return errors.Is(err, errNotSent) && exchange.AsError(err).Status == 503
}

// IsTimeout reports whether an error says that an upstream has had a request, and not answered in time.
func IsTimeout(err error) bool { return isTimeout(err) && !errors.Is(err, errNotSent) }

func (u *Upstream) refuseEntry(err error) error {
	switch {
	case errors.Is(err, bulkhead.ErrFull):
		return u.refuse(metrics.PoolFull, 0)
	case errors.Is(err, bulkhead.ErrExpired):
		return u.refuse(metrics.QueueTimeout, 0)
	case errors.Is(err, bulkhead.ErrOverload):
		return u.refuse(metrics.Overload, 0)
	}
	return err
}

func mark(err, how error) error { return fmt.Errorf("%w (%w)", err, how) }

func isTimeout(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return ok && timeout.Timeout()
}

func dialError(err error) error {
	cause := mark(err, errNotSent)
	switch {
	case errors.As(err, new(*net.DNSError)):
		return failure(502, "dns_error", "the backend's name did not resolve", cause)
	case isTimeout(err):
		return failure(504, "connection_timeout", "the backend did not accept a connection in time", cause)
	case errors.Is(err, syscall.ECONNREFUSED):
		return failure(502, "connection_refused", "the backend refused the connection", cause)
	default:
		return failure(502, "destination_unavailable", "the backend cannot be reached", cause)
	}
}

func handshakeError(err error) error {
	switch {
	case isTimeout(err):
		return dialError(err)
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return failure(502, "tls_certificate_error", "the backend's certificate is not trusted", mark(err, errNotSent))
	default:
		return failure(502, "tls_protocol_error", "the TLS handshake with the backend failed", mark(err, errNotSent))
	}
}

func writeError(err error, sentSome bool) error {
	switch {
	case isTimeout(err):
		return failure(504, "connection_write_timeout", "the backend did not read the request in time", err)
	case sentSome:
		return readError(err, false)
	default:
		return terminated(mark(err, errNotSent))
	}
}

// readError describes a failure to read a response's head.
func readError(err error, receivedSome bool) error {
	switch {
	case errors.Is(err, sock.ErrAbandoned):
		return exchange.ErrClientGone
	case isTimeout(err):
		return failure(504, "http_response_timeout", "the backend did not answer in time", err)
	case errors.Is(err, http1.ErrHeadTooLarge), errors.Is(err, http1.ErrLineTooLong):
		return failure(502, "http_response_header_section_size", "the backend's response header is too large", err)
	case errors.As(err, new(http1.SyntaxError)):
		return failure(502, "http_protocol_error", "the backend's response is malformed", err)
	case receivedSome:
		return terminated(err)
	default:
		return terminated(mark(err, errUnanswered))
	}
}

func terminated(cause error) error {
	return failure(502, "connection_terminated", "the backend closed the connection without answering", cause)
}

// bodyError describes a failure to read a response's body. It does not wrap err, which may be an
// EOF that a caller would take for the body's end.
func bodyError(err error) error {
	switch cause := errors.New(err.Error()); {
	case errors.Is(err, sock.ErrAbandoned):
		return exchange.ErrClientGone
	case isTimeout(err):
		return failure(504, "connection_read_timeout", "the backend stalled in the middle of its response", cause)
	default:
		return failure(502, "http_response_incomplete", "the backend's response was cut short", cause)
	}
}
