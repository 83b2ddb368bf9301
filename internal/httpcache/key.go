package httpcache

import (
	"strconv"
	"strings"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/template"
)

// key returns the request's key, in its scratch memory. No part of it can hold a control character,
// so those separate the parts beyond doubt.
func (p *policy) key(req *exchange.Request) string {
	target := p.target(req.Target, &req.Scratch)
	b := append(append(req.Scratch.Tail(), p.prefix...), req.Scheme...)
	b = append(b, '\n')
	if !p.Ignore.Host {
		b = append(b, req.Host...)
		if req.Site != req.Host {
			b = append(append(b, '\r'), req.Site...)
		}
	}
	b = append(append(b, '\n'), target...)
	if len(p.keyed) > 0 {
		b = p.appendKeyed(b, req)
	}
	if req.Trusted && !p.trimmed {
		b = p.appendForwarding(b, req)
	}
	return req.Scratch.Keep(b)
}

func (p *policy) appendKeyed(b []byte, req *exchange.Request) []byte {
	for _, ref := range p.keyed {
		b = append(b, 0)
		if readsCookies(ref) {
			b = p.appendCookies(b, req.Header, ref) // as they are spelled, since origins parse them in many ways
			continue
		}
		for value := range ref.Values(req) {
			b = append(b, '\n')
			if ref.Source == template.JWT { // which may hold anything
				b = append(strconv.AppendInt(b, int64(len(value)), 10), ':')
			}
			b = append(b, value...)
		}
	}
	return b
}

var allCookies = template.Ref{Source: template.Header, Name: "Cookie"}

func readsCookies(ref template.Ref) bool {
	return ref.Source == template.Cookie || ref.Source == template.Header && strings.EqualFold(ref.Name, "Cookie")
}

// appendForwarding keys what a trusted proxy says of the site, since origins build links from it and
// the proxy may have taken it from its own client.
func (p *policy) appendForwarding(b []byte, req *exchange.Request) []byte {
	for _, f := range req.Header {
		switch {
		case f.Is("Forwarded"):
			for param := range strings.FieldsFuncSeq(f.Value, func(c rune) bool { return c == ';' || c == ',' || c == ' ' }) {
				if !exchange.HasPrefixFold(param, "for=") && !exchange.HasPrefixFold(param, "by=") {
					b = append(append(b, 1), param...)
				}
			}
		case f.Is(exchange.ForwardedHost) && (f.Value == req.Site || p.Ignore.Host):
		case f.Is(exchange.ForwardedProto) && f.Value == req.Scheme:
		case describesSite(f):
			b = append(append(append(append(b, 2), f.Name...), ':'), f.Value...)
		}
	}
	return b
}

func describesSite(f exchange.Field) bool {
	return f.IsForwarding() && !f.Is(exchange.ForwardedFor) && !f.Is("X-Real-IP") && !f.IsIdentity()
}

// target returns a target without the query parameters that the route ignores.
func (p *policy) target(target string, scratch *exchange.Scratch) string {
	if len(p.Ignore.Query) == 0 {
		return target
	}
	return exchange.WithoutParams(target, scratch, func(name, _ string) bool { return p.Ignore.Query.Match(name) })
}

// appendCookies appends a Cookie value with the cookies that ref names, less the ignored ones.
func (p *policy) appendCookies(b []byte, header exchange.Header, ref template.Ref) []byte {
	separator := ""
	for cookie := range header.Cookies() {
		if name := cookie.Name(); !p.Ignore.Cookies.Match(name) && (ref.Source == template.Header || ref.NamesCookie(name)) {
			b, separator = append(append(b, separator...), cookie...), "; "
		}
	}
	return b
}
