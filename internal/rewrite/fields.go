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
	remove []removal
}

type setting struct {
	name  string
	value template.Template
}

type removal struct {
	prefix, suffix string
	wild           bool
}

// NewFields returns the changes for requests with these parameters, or nil if there are none.
func NewFields(cfg config.Edits, params []string) *Fields {
	if len(cfg.Set)+len(cfg.Remove) == 0 {
		return nil
	}
	f := new(Fields)
	for _, name := range slices.Sorted(maps.Keys(cfg.Set)) {
		f.set = append(f.set, setting{string(name), cfg.Set[name].MustBind(params)})
	}
	for _, glob := range cfg.Remove {
		prefix, suffix, wild := strings.Cut(string(glob), "*")
		f.remove = append(f.remove, removal{prefix, suffix, wild})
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
		if !f.drops(field) {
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

func (f *Fields) drops(field exchange.Field) bool {
	name := field.Name
	return slices.ContainsFunc(f.set, func(s setting) bool { return sameName(s.name, name) }) ||
		slices.ContainsFunc(f.remove, func(r removal) bool {
			if !r.wild || len(name) < len(r.prefix)+len(r.suffix) {
				return !r.wild && sameName(r.prefix, name)
			}
			return sameName(r.prefix, name[:len(r.prefix)]) && sameName(r.suffix, name[len(name)-len(r.suffix):]) &&
				(r.prefix+r.suffix != "" || !isVital(field)) && !isStructural(field)
		})
}

// sameName takes an underscore for a hyphen, as origins that use CGI's names do.
func sameName(a, b string) bool {
	return len(a) == len(b) && strings.EqualFold(strings.ReplaceAll(a, "_", "-"), strings.ReplaceAll(b, "_", "-"))
}

// isStructural reports whether a message cannot be read without the field. No wildcard removes it.
func isStructural(f exchange.Field) bool {
	return f.IsAny("Content-Encoding", "Content-Range", "Connection", "Upgrade", "Trailer")
}

// isVital reports whether a message would mean something else without the field, or whether weir has
// added it. A bare * leaves it.
func isVital(f exchange.Field) bool {
	return exchange.HasPrefixFold(f.Name, "If-") || exchange.HasPrefixFold(f.Name, "Sec-WebSocket-") ||
		f.IsAny("Content-Type", "Range", "Location", "Vary", exchange.ForwardedFor, exchange.ForwardedHost, exchange.ForwardedProto, exchange.RequestID)
}

// escape percent-encodes the control characters, which could end a field or a header.
func escape(value string) string {
	isControl := func(c rune) bool { return c < ' ' || c == 0x7f }
	for i := strings.IndexFunc(value, isControl); i >= 0; i = strings.IndexFunc(value, isControl) {
		value = strings.ReplaceAll(value, value[i:i+1], url.PathEscape(value[i:i+1]))
	}
	return value
}
