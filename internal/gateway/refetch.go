package gateway

import (
	"cmp"
	"context"
	"net/http"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/problem"
)

// Refetch fills the cache for a path, on each route that has it under some host. It reports whether a failure is
// part of an upstream's outage.
func (g *Gateway) Refetch(ctx context.Context, path string) (outage bool, err error) {
	p, done := g.plan.Load(), map[*compiledRoute]bool{}
	for _, host := range append([]string{p.OwnHost}, p.routes.Hosts()...) {
		req, found := p.resolve(config.Location{Host: host, Target: path})
		if found == nil || done[found] || found.main.cache == nil || found.main.cache.Off {
			continue
		}
		done[found] = true
		if cmp.Or(found.switched.Mode, client.Normal) != client.Normal {
			continue // an operator keeps its backend from being asked, and the copy is stale for when that ends
		}
		found.main.origin.aim(req)
		if fault := found.main.cache.Refresh(ctx, req); fault != nil {
			outage, err = p.upstreams[found.main.origin.name].IsFailing(), fault
		}
	}
	if len(done) == 0 {
		return false, problem.New(http.StatusNotFound, "no route takes a GET for %s and caches it", path)
	}
	return outage, err
}
