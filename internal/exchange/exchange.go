// Package exchange holds what every stage of the gateway shares: a request, its response, and the
// Handler that turns one into the other.
//
// The strings and slices in a Request or Response are borrowed: they point into buffers that are
// wiped and reused when the exchange ends. Whatever outlives the exchange must be cloned.
package exchange

import (
	"net/http"
	"net/netip"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"
)

// A Handler fills in the response to a request. If it returns an error, it has left no stream open
// in the response, and the caller answers with [Response.Fail].
type Handler interface {
	Serve(req *Request, resp *Response) error
}

// A HandlerFunc is a function as a Handler.
type HandlerFunc func(req *Request, resp *Response) error

// Serve calls the function.
func (f HandlerFunc) Serve(req *Request, resp *Response) error { return f(req, resp) }

// A Client is the far end of an exchange.
type Client interface {
	// Gone reports whether the client has hung up. It may cost a system call.
	Gone() bool
	// Inform sends an interim (1xx) response.
	Inform(status int, header Header)
}

// An Observer is told of an exchange once its response has been sent or given up on.
type Observer interface {
	Observe(req *Request, resp *Response)
}

// A Request is what a client asked, less the fields that concern only its connection.
type Request struct {
	Method string
	Scheme string
	Host   string // in lower case, with the port if the client sent one
	Target string // path and query, as sent
	Proto  string
	Header Header // without Host and the framing fields
	Body   Body   // Length is Unknown if the request has no framing at all
	// Upgrade is the protocol that the client asks to switch to, if any.
	Upgrade string

	Client Client     // nil for a request that weir makes itself
	Peer   netip.Addr // the other end of the connection; zero on a Unix socket
	IP     string     // the client's address, which is Peer unless Peer is a trusted proxy
	Addr   netip.Addr // the same, parsed; zero if the client has none
	// Trusted says that Peer is a trusted proxy, whose forwarding fields are still in Header.
	Trusted bool
	// Site is the host that the client addressed. It is Host unless a trusted proxy says otherwise.
	Site string
	// Shared says that others wait for the response, so once sent it is fetched even if Client leaves.
	Shared bool
	// Inner says that the response goes into another, as a page's part does.
	Inner bool
	Haste Haste
	// Timeout replaces the upstream's, unless it is zero. With Impatient, its running out is not held against that.
	Timeout   time.Duration
	Impatient bool
	// Affinity is the text by which a hashing balancer chooses the server. Empty means any server.
	Affinity string

	ID     string
	Start  time.Time
	Waited time.Duration // since Start, for a limit or for signing keys
	Params []string      // the values of the route's parameters, decoded
	// Credential is the name of the field that auth has checked, if it has: the route's, or else the page's.
	Credential string
	Claims     string // the JSON of a verified token; not borrowed
	Observer   Observer
	Span       trace.Span // nil unless tracing is on; not borrowed
	Scratch    Scratch
}

// Path returns the target's path, still escaped.
func (r *Request) Path() string {
	path, _, _ := strings.Cut(r.Target, "?")
	return path
}

// Query returns the target's query, still escaped.
func (r *Request) Query() string {
	_, query, _ := strings.Cut(r.Target, "?")
	return query
}

// IsRead reports whether the method is GET or HEAD.
func (r *Request) IsRead() bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// IsSafe reports whether the method is read-only (RFC 9110, 9.2.1).
func (r *Request) IsSafe() bool {
	return r.IsRead() || r.Method == http.MethodOptions || r.Method == http.MethodTrace || r.Method == "QUERY"
}

// IsIdempotent reports whether the request may be sent twice (RFC 9110, 9.2.2).
func (r *Request) IsIdempotent() bool {
	return r.IsSafe() || r.Method == http.MethodPut || r.Method == http.MethodDelete
}

// Detach returns a GET for the same resource that borrows nothing and has no client.
func (r *Request) Detach() *Request {
	params := make([]string, len(r.Params))
	for i, value := range r.Params {
		params[i] = strings.Clone(value)
	}
	return &Request{
		Method:     "GET",
		Scheme:     strings.Clone(r.Scheme),
		Host:       strings.Clone(r.Host),
		Target:     strings.Clone(r.Target),
		Header:     r.Header.Clone(),
		Body:       Body{Length: Unknown},
		IP:         strings.Clone(r.IP),
		Trusted:    r.Trusted,
		Site:       strings.Clone(r.Site),
		ID:         strings.Clone(r.ID),
		Start:      r.Start,
		Params:     params,
		Addr:       r.Addr,
		Waited:     r.Waited,
		Credential: r.Credential,
		Claims:     r.Claims,
		Affinity:   strings.Clone(r.Affinity),
		Span:       r.Span,
	}
}

// Onward returns the request to pass on in this one's place, with room for a header and none yet.
// It borrows from this one.
func (r *Request) Onward() *Request {
	out := *r
	out.Header, out.Scratch = make(Header, 0, len(r.Header)+4), Scratch{}
	return &out
}

// Reset readies the request for reuse.
func (r *Request) Reset() {
	r.Scratch.Reset()
	*r = Request{Header: r.Header[:0], Params: r.Params[:0], Scratch: r.Scratch}
}
