package gateway

import (
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/tracing"
)

// A partRoute answers one part of a page.
type partRoute struct {
	plan *plan
	// meant is the name of the route that the part's path is for, by host, with "" for any other.
	meant map[string]string
}

func (p *plan) routeOf(part *config.Part) *partRoute {
	r := &partRoute{p, map[string]string{}}
	for _, host := range append(p.routes.Hosts(), "") {
		if found, ok, _ := p.routes.Match(part.Sample(host)); ok {
			r.meant[host] = found.name
		}
	}
	return r
}

var errOtherRoute = exchange.NotFound("with these values, the part's path is not its route's")

func (r *partRoute) Serve(req *exchange.Request, resp *exchange.Response) error {
	found, err := r.find(req)
	if err != nil {
		return err
	}
	if req.Span != nil {
		return tracing.Part(found.name, req, resp, exchange.HandlerFunc(found.servePart))
	}
	return found.servePart(req, resp)
}

// find refuses values that make the path another route's, since either route's guards would be the wrong ones.
func (r *partRoute) find(req *exchange.Request) (*compiledRoute, error) {
	meant, named := r.meant[route.Hostname(req.Host)]
	if !named {
		meant = r.meant[""]
	}
	found, err := r.plan.find(req)
	if err != nil || found.name != meant {
		return nil, errOtherRoute
	}
	return found, nil
}
