package gateway

import (
	"cmp"
	"slices"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/httpcache"
	"github.com/weirproxy/weir/internal/route"
)

func (p *plan) warmer() *httpcache.Warmer {
	warmer := new(httpcache.Warmer)
	for name, r := range p.config.Routes {
		for _, location := range r.Cache.Warm {
			for _, site := range p.sitesOf(location, r.Match) {
				req, found := p.resolve(site)
				if found != nil && found.name == name && cmp.Or(found.switched.Mode, client.Normal) == client.Normal {
					found.main.origin.aim(req)
					warmer.Add(found.main.cache, req, location.Host == "")
				}
			}
		}
	}
	return warmer
}

// sitesOf returns the URLs that a location stands for: a bare path is on each pattern's host, under each
// scheme that weir listens with.
func (p *plan) sitesOf(l config.Location, patterns []route.Pattern) (urls []config.Location) {
	for _, pattern := range patterns {
		for _, listener := range p.config.Listen {
			url := config.Location{Scheme: cmp.Or(l.Scheme, listener.Scheme()), Host: cmp.Or(l.Host, pattern.Host, p.OwnHost), Target: l.Target}
			if !slices.Contains(urls, url) {
				urls = append(urls, url)
			}
		}
	}
	return urls
}
