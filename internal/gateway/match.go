package gateway

import (
	"net/http"
	"strings"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/guard"
	"github.com/weirproxy/weir/internal/route"
)

// match finds a request's route, and sets its Params. A preflight belongs to the route of the request
// that it asks about, if that route has cors.
func (p *plan) match(req *exchange.Request) (*compiledRoute, error) {
	if method := guard.PreflightFor(req); method != "" {
		req.Method = method
		found, ok, _ := p.routes.Match(req)
		req.Method = http.MethodOptions
		if ok && found.guard.HasCORS() {
			return found, nil
		}
	}
	found, err := p.find(req)
	if err == nil && (found.internal || p.hides && found.pattern.Method == "" && p.isInternal(req)) {
		return nil, unrouted(nil)
	}
	return found, err
}

// isInternal reports whether the path of a write is an internal route's. No wider route may take it, since
// that might lead to the same page.
func (p *plan) isInternal(req *exchange.Request) bool {
	if req.IsRead() {
		return false
	}
	found, ok, _ := p.routes.Match(&exchange.Request{Method: http.MethodGet, Host: req.Host, Target: req.Target})
	return ok && found.internal
}

// find is match for the parts of pages too.
func (p *plan) find(req *exchange.Request) (*compiledRoute, error) {
	found, ok, allowed := p.routes.Match(req)
	switch {
	case !ok:
		return nil, unrouted(allowed)
	case p.restricts && p.slipsPast(req, found):
		return nil, exchange.Refuse(http.StatusBadRequest, `the path has a %%2F, \ or ; that would make it another route's to some backends`)
	}
	return found, nil
}

// slipsPast reports whether an origin could take the path for that of a guarded route. That does not
// count if the guarded pattern fits the path as it is, and has lost to a more specific one.
func (p *plan) slipsPast(req *exchange.Request, found *compiledRoute) bool {
	for _, path := range route.OtherReadings(req.Path()) {
		other, ok, _ := p.routes.Match(&exchange.Request{Method: req.Method, Host: req.Host, Target: path})
		if ok && other.name != found.name && (other.internal || other.guard.Restricts()) && !other.pattern.Matches(req) {
			return true
		}
	}
	return false
}

func unrouted(allowed []string) error {
	if len(allowed) == 0 {
		return exchange.NotFound("no route matches the request")
	}
	return exchange.MethodNotAllowed(strings.Join(allowed, ", "))
}
