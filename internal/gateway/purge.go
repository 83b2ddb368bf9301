package gateway

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/httpcache"
)

const maxPurgeNames = 10_000

// Purge drops stored responses. If any part of the request is wrong, it drops none and says why.
func (g *Gateway) Purge(asked client.Purge) (client.Purged, error) {
	p := g.plan.Load()
	purged := client.Purged{Names: len(asked.Tags) + len(asked.URLs) + len(asked.Prefixes) + len(asked.Routes), Soft: asked.Soft}
	switch {
	case purged.Names == 0:
		return purged, errors.New("name at least one tag, URL, prefix or route")
	case purged.Names > maxPurgeNames:
		return purged, fmt.Errorf("a purge holds at most %d tags, URLs, prefixes and routes", maxPurgeNames)
	case slices.ContainsFunc(asked.Tags, func(tag string) bool { return strings.TrimSpace(tag) == "" }):
		return purged, errors.New("a tag is empty")
	}
	for _, name := range asked.Routes {
		if p.config.Routes[name] == nil {
			return purged, fmt.Errorf("no route is named %q", name)
		}
	}
	urls, urlsErr := parseLocations(asked.URLs)
	prefixes, prefixesErr := parseLocations(asked.Prefixes)
	if err := errors.Join(urlsErr, prefixesErr); err != nil {
		return purged, err
	}
	urls, _ = p.withKeyed(urls)
	g.store.Purge(httpcache.Purge{
		Tags: asked.Tags, URLs: urls, Prefixes: prefixes, Routes: asked.Routes, Soft: asked.Soft,
	})
	return purged, nil
}

// Invalidate drops what a queued write may have changed, now that it has succeeded.
func (g *Gateway) Invalidate(req *exchange.Request, resp *exchange.Response) {
	g.store.Invalidate(req, resp, g.plan.Load().withKeyed)
}

func parseLocations(texts []string) ([]config.Location, error) {
	locations := make([]config.Location, len(texts))
	for i, text := range texts {
		if strings.HasSuffix(text, "*") {
			return nil, fmt.Errorf("%q: there are no wildcards; purge the prefix %q, or write %%2A for a real *", text, strings.TrimRight(text, "*"))
		}
		if err := locations[i].UnmarshalText([]byte(text)); err != nil {
			return nil, err
		}
	}
	return locations, nil
}

// withKeyed adds each URL as its route keys it, with its params applied and without those that it ignores. It
// reports whether any of those routes has a shared store.
func (p *plan) withKeyed(urls []config.Location) (_ []config.Location, shared bool) {
	if !p.respells && len(p.config.Stores) == 0 {
		return urls, false
	}
	for _, url := range urls {
		hosts := []string{url.Host}
		if url.Host == "" {
			hosts = append(hosts, p.routes.Hosts()...)
		}
		for _, host := range hosts {
			if req, found := p.resolve(config.Location{Host: host, Target: url.Target}); found != nil && found.main.cache != nil {
				shared = shared || p.config.Routes[found.name].Cache.Store != ""
				for _, target := range found.main.cache.KeyedTargets(req) {
					if target != url.Target {
						urls = append(urls, config.Location{Host: url.Host, Target: target})
					}
				}
			}
		}
	}
	return urls, shared
}
