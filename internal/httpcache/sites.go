package httpcache

import (
	"slices"
	"sync"

	"github.com/weirproxy/weir/internal/exchange"
)

const maxSites = 8

// sites remembers under which hosts clients ask for each route and each warm path, since a host is part of a
// key and a bare path does not name one.
type sites struct {
	mu     sync.Mutex
	byName map[string][]*exchange.Request // the latest last; never changed in place
}

func (s *sites) of(name string) []*exchange.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byName[name]
}

// add notes a request's site, for this target.
func (s *sites) add(name, target string, req *exchange.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.byName[name]
	i := slices.IndexFunc(known, func(site *exchange.Request) bool {
		return site.Scheme == req.Scheme && site.Host == req.Host && site.Site == req.Site
	})
	switch {
	case i >= 0 && i == len(known)-1:
	case i >= 0:
		s.byName[name] = slices.Concat(known[:i], known[i+1:], known[i:i+1])
	default:
		site := req.Detach()
		site.Target, site.IP, site.ID, site.Params, site.Claims, site.Credential, site.Span = target, "", "", nil, "", "", nil
		site.Header = slices.DeleteFunc(site.Header, func(f exchange.Field) bool { return !describesSite(f) }).Clone()
		s.byName[name] = append(slices.Clone(known[max(0, len(known)-maxSites+1):]), site)
	}
}

// learnSite notes the host of a request that has missed.
func (r *read) learnSite() {
	r.store.sites.add(r.routeTag, "", r.req)
	if len(r.warmPaths) == 0 {
		return
	}
	if i := slices.Index(r.warmPaths, r.KeyedTarget(r.req)); i >= 0 {
		r.store.sites.add(r.routeTag+r.warmPaths[i], r.warmPaths[i], r.req)
	}
}

// onSite returns the read of a request's target on a site, which may have been learned under another pattern.
func (s *Stage) onSite(site, req *exchange.Request) *read {
	own := site.Detach()
	own.Target, own.Params, own.Affinity = req.Target, slices.Clip(req.Params), req.Affinity
	return s.detached(own)
}
