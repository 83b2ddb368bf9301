package httpcache

import (
	"net/url"
	"strings"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/route"
)

// Every kind of purge is a purge of cache tags. A tag's first byte is its kind, so no origin's tag can
// pass for a route or a URL. A target on any host is its own tag, and starts with a slash.
const (
	userTag  = "t"
	routeTag = "r"
	urlTag   = "u" // then the host, which is empty on a route that ignores it, and the target
)

// requestTags returns the tags that a request's entry has whatever the origin says.
func (p *policy) requestTags(req *exchange.Request) []string {
	target, host := route.Canonical(p.target(req.Target, &req.Scratch)), ""
	if !p.Ignore.Host {
		host = route.Hostname(req.Site)
	}
	whole := urlTag + host + target
	tags := append(make([]string, 0, 3+len(p.tags)), whole, whole[len(whole)-len(target):], p.routeTag)
	if !p.Ignore.Host && req.Host != req.Site {
		tags = append(tags, urlTag+route.Hostname(req.Host)+target)
	}
	for _, t := range p.tags {
		tags = append(tags, userTag+t.Expand(req))
	}
	return tags
}

func responseTags(header exchange.Header) []string {
	var tags []string
	for _, f := range header {
		if f.Is("Surrogate-Key") || f.Is("Cache-Tag") {
			for tag := range strings.FieldsFuncSeq(f.Value, func(c rune) bool { return c == ' ' || c == '\t' || c == ',' }) {
				tags = append(tags, userTag+tag)
			}
		}
	}
	return tags
}

// A Purge names stored responses.
type Purge struct {
	Tags     []string
	URLs     []config.Location
	Prefixes []config.Location
	Routes   []string
	Soft     bool
	// Here says that no tier can have them.
	Here bool
}

// Purge drops the responses that p names, or with Soft makes them stale.
func (s *Store) Purge(p Purge) {
	purge := cache.Purge{Tags: locationTags(p.URLs), Prefixes: locationTags(p.Prefixes), Soft: p.Soft}
	for _, tag := range p.Tags {
		purge.Tags = append(purge.Tags, userTag+tag)
	}
	for _, name := range p.Routes {
		purge.Tags = append(purge.Tags, routeTag+name)
	}
	if p.Here {
		s.cache.PurgeHere(purge)
	} else {
		s.cache.Purge(purge)
	}
	if s.Tell != nil {
		s.Tell(purge)
	}
}

// PurgeHere applies a purge that another node has told of.
func (s *Store) PurgeHere(p cache.Purge) { s.cache.PurgeHere(p) }

// locationTags leaves out the scheme and port: a purge that reaches too far is the lesser harm.
func locationTags(locations []config.Location) []string {
	var tags []string
	for _, l := range locations {
		if target := route.Canonical(l.Target); l.Host == "" {
			tags = append(tags, target)
		} else {
			tags = append(tags, urlTag+route.Hostname(l.Host)+target, urlTag+target)
		}
	}
	return tags
}

// KeyedTarget returns a request's target as the route's keys have it, in its scratch memory.
func (s *Stage) KeyedTarget(req *exchange.Request) string { return s.target(req.Target, &req.Scratch) }

// KeyedTargets is KeyedTarget, or for a batch that of each item.
func (s *Stage) KeyedTargets(req *exchange.Request) (targets []string) {
	if s.batch == nil {
		return []string{s.KeyedTarget(req)}
	}
	list, _ := s.batch.split(req) // with a fault, it has the ids before that
	req.Params = append(req.Params, "")
	for _, id := range list.ids {
		s.batch.aim(req, list, id)
		targets = append(targets, s.KeyedTarget(req))
	}
	return targets
}

// Invalidate drops what a successful write may have changed (RFC 9111, 4.4). It is given a Route's AsKeyed.
func (s *Store) Invalidate(req *exchange.Request, resp *exchange.Response, asKeyed func([]config.Location) ([]config.Location, bool)) {
	changed := []config.Location{{Host: req.Site, Target: req.Target}}
	for _, f := range resp.Header {
		if !f.Is("Location") && !f.Is("Content-Location") {
			continue
		}
		base, err := url.ParseRequestURI(req.Target)
		if err != nil {
			break
		}
		// One site may not purge another's.
		if u, err := base.Parse(f.Value); err == nil && (u.Host == "" || strings.EqualFold(route.Hostname(u.Host), route.Hostname(req.Site))) {
			changed = append(changed, config.Location{Host: req.Site, Target: u.RequestURI()})
		}
	}
	changed, shared := asKeyed(changed)
	s.Purge(Purge{URLs: changed, Here: !shared})
}
