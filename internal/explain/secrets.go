package explain

import (
	"strings"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/accesslog"
	"github.com/weirproxy/weir/internal/exchange"
)

// show returns a value as an explanation may have it, and so as it may be pasted into a ticket.
func (r *Record) show(name, value string) string {
	switch lower := strings.ToLower(name); {
	case value == "", lower == "surrogate-key":
	case lower == "set-cookie":
		return exchange.Pair(value).Name() + "=" + accesslog.Redacted
	case strings.Contains(lower, "cookie"):
		var cookies []string
		for cookie := range (exchange.Header{{Name: "Cookie", Value: value}}).Cookies() {
			cookies = append(cookies, cookie.Name()+"="+r.show(cookie.Name(), cookie.Value()))
		}
		return strings.Join(cookies, "; ")
	case accesslog.SuggestsSecret(lower), r.admitted != nil && r.admitted.Credential != "" && strings.Contains(lower, strings.ToLower(r.admitted.Credential)):
		return accesslog.Redacted
	}
	return strings.Clone(r.config.Conceal(value))
}

func (r *Record) showHeader(header exchange.Header) []client.Note {
	notes := make([]client.Note, len(header))
	for i, f := range header {
		notes[i] = client.Note{Name: strings.Clone(f.Name), Value: r.show(f.Name, f.Value)}
	}
	return notes
}

func (r *Record) showTarget(target string) string {
	if path, query, ok := strings.Cut(target, "?"); ok {
		target = path + "?" + accesslog.Redact(query, new(exchange.Scratch))
	}
	return strings.Clone(r.config.Conceal(target))
}
