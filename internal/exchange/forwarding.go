package exchange

import (
	"slices"
	"strings"

	"github.com/weirproxy/weir/client"
)

// The forwarding fields that weir writes, and the field that carries a request's id.
const (
	ForwardedFor   = "X-Forwarded-For"
	ForwardedHost  = "X-Forwarded-Host"
	ForwardedProto = "X-Forwarded-Proto"
	RequestID      = "X-Request-Id"
)

// The fields of W3C Trace Context.
const (
	TraceParent = "traceparent"
	TraceState  = "tracestate"
)

// IsTrace reports whether the field is one of those.
func (f Field) IsTrace() bool { return f.Is(TraceParent) || f.Is(TraceState) }

// IsForwarding reports whether the field is one in which proxies describe the original request or its sender.
// Underscores count as hyphens, as they do for origins that use CGI's names.
func (f Field) IsForwarding() bool {
	if f.Name[0]|0x20 != 'x' {
		return f.Is("Forwarded") || f.IsIdentity()
	}
	f.Name = strings.ReplaceAll(f.Name, "_", "-")
	return HasPrefixFold(f.Name, "X-Forwarded-") || f.Is("X-Real-IP")
}

// Identity is the field in which a push has the claims of a token that weir has verified.
const Identity = "Weir-Identity"

// IsIdentity reports whether the field is that one, however a backend might spell it.
func (f Field) IsIdentity() bool { return f.Is(Identity) || f.Is("Weir_Identity") }

// Trace returns the context that a header carries. It borrows nothing.
func (h Header) Trace() client.Trace {
	joined := func(name string) string { return strings.Clone(strings.Join(slices.Collect(h.Values(name)), ",")) }
	if !h.Has(TraceParent) {
		return client.Trace{}
	}
	return client.Trace{Parent: joined(TraceParent), State: joined(TraceState)}
}

// AddTrace adds the fields of a context, unless the header has one.
func (h *Header) AddTrace(t client.Trace) {
	if t.Parent == "" || h.Has(TraceParent) {
		return
	}
	h.Add(TraceParent, t.Parent)
	if t.State != "" {
		h.Set(TraceState, t.State)
	}
}

// IsAboutConnection reports whether the field is one that HTTP/2 forbids (RFC 9113, 8.2.2).
func (f Field) IsAboutConnection() bool {
	return f.Is("Connection") || f.Is("Keep-Alive") || f.Is("Proxy-Connection") || f.Is("Transfer-Encoding") || f.Is("Upgrade")
}
