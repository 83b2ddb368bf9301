package httpcache

import (
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/template"
)

// A policy is a route's cache settings, made ready for the requests that match one of its patterns.
type policy struct {
	config.RouteCache
	routeTag     string
	prefix       string // of every key; it changes with whatever would make stored entries wrong
	sharedPrefix string // the same for the keys in a tier, which a change of edition changes too
	shard        template.Template
	// trimmed says that the origin is sent only what is in the key. That is what makes it safe to
	// cache an origin that says nothing: it cannot have made the reply for one user.
	trimmed bool

	bypass  []template.Ref
	tags    []template.Template
	edition uint64 // changes with the route's name, tags, valid and override

	overrideTTL time.Duration

	// What vary and the rewrites add to the key. Parameters and the query are there already.
	keyed          []template.Ref
	keyedHeaders   []string
	keysSomeCookie bool
}

func newPolicy(r Route) policy {
	cfg := r.Cache
	p := policy{
		RouteCache: cfg, routeTag: routeTag + r.Name, trimmed: cfg.TTL != 0 || r.Batch != nil, tags: bind(cfg.Tags, r.Params),
		shard: cfg.Shard.MustBind(r.Params), overrideTTL: r.Override.TTL,
	}
	if r.Override.KeepStale {
		p.StaleIfError = config.Forever
	}
	for _, t := range bind(cfg.Bypass, r.Params) {
		p.bypass = append(p.bypass, t.Refs()...)
	}
	for _, t := range bind(slices.Concat(cfg.Vary, r.Rewrites), r.Params) {
		for _, ref := range t.Refs() {
			if slices.Contains(p.keyed, ref) {
				continue
			}
			switch ref.Source {
			case template.Header:
				p.keyedHeaders = append(p.keyedHeaders, ref.Name)
			case template.Cookie:
				p.keysSomeCookie = true
			case template.Param, template.Query, template.Body:
				continue
			}
			p.keyed = append(p.keyed, ref)
		}
	}
	shape := fmt.Sprintf("%t %q %q %q %t", p.trimmed, cfg.Vary, cfg.Ignore.Query, cfg.Ignore.Cookies, cfg.Ignore.Host)
	checks := fmt.Sprintf("%q %q %q %q", r.Name, cfg.Tags, r.Params, cfg.Valid)
	if r.Batch != nil { // whose items cannot be checked again
		shape += fmt.Sprintf(" %q %q %q %q", r.Batch.Param, r.Batch.ID, r.Batch.Items, cfg.Valid)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %s", r.OriginIdentity, shape))
	p.prefix, p.sharedPrefix = string(sum[:12]), fmt.Sprintf("%q %s %s\n", r.SharedIdentity, shape, checks)
	p.edition = maphash.String(fingerprintSeed, fmt.Sprint(checks, r.Override)) | 1
	return p
}

func bind(templates []template.Template, params []string) []template.Template {
	bound := make([]template.Template, len(templates))
	for i, t := range templates {
		bound[i] = t.MustBind(params)
	}
	return bound
}

func (p *policy) keysHeader(name string) bool {
	return exchange.Field{Name: name}.IsAny(p.keyedHeaders...)
}

func (p *policy) keysCookie(name string) bool {
	return slices.ContainsFunc(p.keyed, func(ref template.Ref) bool { return ref.NamesCookie(name) }) || p.keysHeader("Cookie")
}

func (p *policy) classOf(req *exchange.Request) (c class) {
	for _, f := range req.Header {
		switch {
		case p.trimmed && f.Is(req.Credential): // checked, and then withheld
		case f.Is("Authorization") && !p.keysHeader(f.Name):
			c |= withAuthorization
		case f.Is("Cookie") && !p.trimmed:
			c |= withCookie
		}
	}
	return c
}

// excludes returns why a read must go through whole and uncached, if it must.
func (p *policy) excludes(req *exchange.Request, c class) reason {
	switch {
	case p.Off:
		return cacheOff
	case p.trimmed && c&withAuthorization != 0:
		return hasCredentials
	case !req.Body.Empty() || req.Upgrade != "":
		return oddRequest
	}
	for _, f := range req.Header {
		// The first two are for the origin to judge (RFC 9111, 4.3.2).
		if f.Is("If-Match") || f.Is("If-Unmodified-Since") || f.Is("Accept") && f.Value == exchange.EventStream {
			return oddRequest
		}
	}
	for _, ref := range p.bypass {
		for range ref.Values(req) {
			return bypassed
		}
	}
	return ""
}

// key returns the request's key, in its scratch memory. No part of it can hold a control character,
// so those separate the parts beyond doubt.
func (p *policy) key(req *exchange.Request) string {
	target := p.target(req.Target, &req.Scratch)
	b := append(append(req.Scratch.Tail(), p.prefix...), req.Scheme...)
	if b = append(b, '\n'); !p.Ignore.Host {
		if b = append(b, req.Host...); req.Site != req.Host {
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
		if b = append(b, 0); readsCookies(ref) {
			b = p.appendCookies(b, req.Header, ref) // as they are spelled, since origins parse them in many ways
			continue
		}
		for value := range ref.Values(req) {
			if b = append(b, '\n'); ref.Source == template.JWT { // which may hold anything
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
