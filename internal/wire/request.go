package wire

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/http1"
)

var errConnect = exchange.Refuse(http.StatusNotImplemented, "weir is not a forward proxy")

func (t *turn) readRequest() error {
	req := &t.req
	_ = t.socket.SetReadDeadline(req.Start.Add(t.limits.HeaderTimeout)) // a closed socket fails the read
	framing, err := http1.ReadRequest(t.reader, int(t.limits.MaxHeader)+http1.HeadSlack, req)
	if !t.headArrived && err == nil {
		req.Start = clock.Now() // the cache must not judge freshness by when a slow client began
	}
	switch {
	case err != nil:
		return readError(err, "header")
	case req.Proto != "HTTP/1.1" && !t.isHTTP10():
		return exchange.Refuse(http.StatusHTTPVersionNotSupported, "only HTTP/1.0 and HTTP/1.1 are spoken here")
	case req.Method == http.MethodConnect:
		return errConnect
	}
	t.last = framing.Close
	if req.Target[0] != '/' && req.Target != "*" {
		var absolute config.Location // whose host wins over the Host field (RFC 9112, 3.2.2)
		if absolute.UnmarshalText([]byte(req.Target)) != nil {
			req.Target = "" // it may hold a password, and would be logged
			return exchange.Refuse(http.StatusBadRequest, "the request's target is neither a path nor an http URL")
		}
		req.Host, req.Target = absolute.Host, absolute.Target
	}

	if body, ok := http1.Buffered(t.reader, framing, &req.Scratch); ok {
		req.Body = body
	} else if req.Body.Length = framing.Length; framing.Chunked || framing.Length > 0 {
		t.upload = &upload{BodyReader: http1.NewBodyReader(t.reader, framing), turn: t}
		t.expectsContinue = req.Header.Lists("Expect", "100-continue")
		req.Body.Stream = t.upload
	}
	if req.Body.Empty() && !t.isHTTP10() && !bypassesRoutes(framing.Upgrade) {
		req.Upgrade = framing.Upgrade
	}
	return nil
}

func (t *turn) isHTTP10() bool { return t.req.Proto == "HTTP/1.0" }

// bypassesRoutes reports whether a tunnel in these protocols would carry further HTTP requests,
// which no route would see.
func bypassesRoutes(upgrade string) bool {
	if upgrade == "" {
		return false
	}
	for protocol := range strings.SplitSeq(strings.ToLower(upgrade), ",") {
		name, _, _ := strings.Cut(exchange.Trim(protocol), "/")
		if name == "h2c" || name == "h2" || name == "http" || name == "tls" {
			return true
		}
	}
	return false
}

// readError turns a failure to read a part of the request into its answer.
func readError(err error, part string) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return exchange.Refuse(http.StatusRequestTimeout, "the request's %s did not arrive in time", part)
	case errors.Is(err, http1.ErrLineTooLong):
		return exchange.Refuse(http.StatusRequestURITooLong, "the request line is too long")
	case errors.Is(err, http1.ErrHeadTooLarge):
		return exchange.Refuse(http.StatusRequestHeaderFieldsTooLarge, "the request's header is too large")
	case errors.Is(err, io.EOF), errors.As(err, new(*os.SyscallError)):
		return exchange.ErrClientGone
	default:
		return exchange.Refuse(http.StatusBadRequest, "malformed request %s: %v", part, err)
	}
}
