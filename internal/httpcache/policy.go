package httpcache

import (
	"crypto/sha256"
	"fmt"
	"hash/maphash"
	"slices"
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
