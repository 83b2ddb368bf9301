package rewrite

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/template"
)

// Fields are the changes to one header.
type Fields struct {
	set    []setting
	remove []glob
	vital  []glob // which a bare * leaves
}

type setting struct {
	name  string
	value template.Template
}

// Without these a message would mean something else, or weir has added them itself.
var (
	vitalInRequests = globs("Content-Type", "Range", "If-*", "Sec-WebSocket-*",
		exchange.ForwardedFor, exchange.ForwardedHost, exchange.ForwardedProto, exchange.RequestID)
	vitalInResponses = globs("Content-Type", "Cache-Control", "Vary", "Location", "Allow", "Retry-After", "WWW-Authenticate",
		"Access-Control-*", "Sec-WebSocket-*", "Cache-Status", "Proxy-Status", "Weir-Degraded", exchange.RequestID)
)

// RequestFields returns the changes to requests with these parameters, or nil if there are none.
func RequestFields(cfg config.Edits, params []string) *Fields {
	return newFields(cfg, params, vitalInRequests)
}

// ResponseFields is the same for their responses.
func ResponseFields(cfg config.Edits, params []string) *Fields {
	return newFields(cfg, params, vitalInResponses)
}

func newFields(cfg config.Edits, params []string, vital []glob) *Fields {
	if len(cfg.Set)+len(cfg.Remove) == 0 {
		return nil
	}
	f := &Fields{remove: globs(cfg.Remove...), vital: vital}
	for _, name := range slices.Sorted(maps.Keys(cfg.Set)) {
		f.set = append(f.set, setting{string(name), cfg.Set[name].MustBind(params)})
	}
	return f
}

// Append appends header to out as the changes leave it. The two may share their memory. A field whose
// references have no values is left out, and so is what the header had under that name.
func (f *Fields) Append(out, header exchange.Header, req *exchange.Request) exchange.Header {
	if f == nil {
		return append(out, header...)
	}
	for _, field := range header {
		if !f.Drops(field, req) {
			out = append(out, field)
		}
	}
	for _, s := range f.set {
		if !s.value.Lacks(req) {
			value := s.value.Append(req.Scratch.Tail(), func(ref template.Ref) string { return escape(ref.First(req)) })
			out.Add(s.name, exchange.Trim(req.Scratch.Keep(value)))
		}
	}
	return out
}

// Drops reports whether a field of a request, or of its response, is removed or replaced.
func (f *Fields) Drops(field exchange.Field, req *exchange.Request) bool {
	fits := func(g glob) bool { return g.fits(field.Name) }
	isVital := func() bool {
		return slices.ContainsFunc(f.vital, fits) || req.Span != nil && field.Is(exchange.TraceParent)
	}
	return slices.ContainsFunc(f.set, func(s setting) bool { return sameName(s.name, field.Name) }) ||
		slices.ContainsFunc(f.remove, func(g glob) bool {
			spared := g.wild && isStructural(field) || g == glob{wild: true} && isVital()
			return fits(g) && !spared
		})
}

// isStructural reports whether a message cannot be read without the field. No wildcard removes it.
func isStructural(f exchange.Field) bool {
	return f.IsAny("Content-Encoding", "Content-Range", "Connection", "Upgrade", "Trailer")
}

// escape percent-encodes the control characters, which could end a field or a header.
func escape(value string) string {
	isControl := func(c rune) bool { return c < ' ' || c == 0x7f }
	for i := strings.IndexFunc(value, isControl); i >= 0; i = strings.IndexFunc(value, isControl) {
		value = strings.ReplaceAll(value, value[i:i+1], url.PathEscape(value[i:i+1]))
	}
	return value
}
