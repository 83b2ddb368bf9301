package gateway

import (
	"errors"
	"slices"
	"strings"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/accesslog"
	"github.com/weirproxy/weir/internal/compose"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/explain"
	"github.com/weirproxy/weir/internal/filter"
	"github.com/weirproxy/weir/internal/httpcache"
	"github.com/weirproxy/weir/internal/metrics"
	"github.com/weirproxy/weir/internal/tracing"
)

// ExplainOffline is [Gateway.Explain] for a configuration that no node runs.
func ExplainOffline(caller exchange.Client, cfg *config.Config, ownHost string, q client.Question) (client.Explanation, error) {
	g := isolated(cfg)
	defer g.store.Close()
	defer g.Close()
	p := g.arrange(g.lay(cfg, Surroundings{OwnHost: ownHost, Filter: func(string) *filter.Filter { return nil }}, new(basis)))
	g.plan.Store(p)
	return examination{Gateway: g, plan: p}.run(caller, q)
}

// Explain takes a request through copies of its routes, which have an empty cache, charge no limits and make no writes.
// So it sees what the real ones do, and they need not know of it.
func (g *Gateway) Explain(caller exchange.Client, q client.Question) (client.Explanation, error) {
	g.mu.Lock()
	p := g.plan.Load()
	x := examination{Gateway: isolated(p.config), plan: p, live: true}
	x.switches = g.switches
	g.mu.Unlock()
	defer x.store.Close()
	return x.run(caller, q)
}

// isolated returns a gateway that shares nothing with any other.
func isolated(cfg *config.Config) *Gateway {
	return New(httpcache.NewStore(cfg.Cache), metrics.NewRegistry(), new(accesslog.Log), new(tracing.Tracer))
}

// An examination explains one request to a plan. Its gateway compiles the copies.
type examination struct {
	*Gateway
	plan *plan
	live bool
}

func (x examination) run(caller exchange.Client, q client.Question) (client.Explanation, error) {
	req, err := explain.Request(q, x.plan.config, x.plan.OwnHost)
	if err != nil {
		return client.Explanation{}, err
	}
	if len(x.plan.followed) > 0 && strings.HasPrefix(req.Target, jobsPath) {
		return client.Explanation{}, errors.New("weir answers under " + jobsPath + " itself, from the records of queued writes")
	}
	req.Client = caller
	record := explain.Begin(req, x.plan.config)
	var resp exchange.Response
	defer resp.Discard()
	identify(req)
	var route *compiledRoute
	if err = admit(req, x.plan.config.TrustedProxies); err == nil {
		route, err = x.match(req)
	}
	if err == nil {
		err = x.examine(route, record, req, &resp, (*compiledRoute).serve)
	}
	return record.End(&resp, err), nil
}

// match says more of an internal route than its clients are told.
func (x examination) match(req *exchange.Request) (*compiledRoute, error) {
	route, err := x.plan.match(req)
	if err == nil {
		return route, nil
	}
	if hidden, _ := x.plan.find(req); hidden != nil && hidden.internal {
		return nil, exchange.NotFound("the route " + hidden.name + " is internal, so only pages reach it")
	}
	return nil, err
}

// examine serves a request on a copy of its route.
func (x examination) examine(
	route *compiledRoute, record *explain.Record, req *exchange.Request, resp *exchange.Response,
	serve func(*compiledRoute, *exchange.Request, *exchange.Response) error,
) (err error) {
	defer exchange.Recover(&err)
	copied, admitted := x.copyOf(route, record), req.Onward()
	admitted.Header, admitted.Params = slices.Clone(req.Header), slices.Clone(req.Params)
	_, err = compose.TakeCallback(admitted, route.jsonp)
	if err == nil {
		err = copied.guard.AdmitPart(admitted)
	}
	record.Admitted(route.name, route.pattern, route.switched.Mode, admitted, err)

	err = serve(copied, req, resp)
	record.Filtered(route.exists != nil, errors.Is(err, errAbsent))
	if stage := copied.main.cache; stage != nil && (resp.Cache.Outcome != exchange.NoOutcome || errors.Is(err, explain.ErrNotSent)) {
		cache := stage.Explain(admitted, resp.Cache)
		if x.live {
			cache.Held = route.main.cache.Held(admitted)
		}
		record.Cached(cache)
	}
	return err
}

func (x examination) copyOf(route *compiledRoute, record *explain.Record) *compiledRoute {
	b, cfg := *x.plan.basis, x.plan.config.Routes[route.name]
	b.Stores = nil
	r := x.compile(&plan{basis: &b, followed: map[string]*compiledRoute{}}, route.name, route.pattern)
	r.guard = r.guard.WithoutLimits()
	r.observer.silent = true
	tap := func(o *origin) {
		if o != nil {
			o.upstream = record.Tap(o.name, o.fields, o.upstream)
		}
	}
	tap(r.main.origin)
	if r.fallback != nil {
		tap(r.fallback.origin)
	}
	switch storer := r.storer.(type) {
	case *enqueuer:
		r.storer = exchange.HandlerFunc(func(req *exchange.Request, _ *exchange.Response) error {
			order, err := storer.order(req)
			if err != nil {
				return err
			}
			return record.WouldStore("queue "+order.Queue, storer.fields, req.Method, order.Write.Target, order.Write.Header)
		})
	case *publisher:
		r.storer = exchange.HandlerFunc(func(req *exchange.Request, _ *exchange.Response) error {
			draft, err := storer.draft(req)
			if err != nil {
				return err
			}
			return record.WouldStore("topic "+draft.Topic, storer.fields, "", "", draft.Header)
		})
	}
	if cfg.Merge != nil {
		r.page = compose.NewPage(cfg.Merge, route.pattern, cfg.Params.Of(route.pattern), func(part *config.Part) exchange.Handler {
			return x.part(x.plan.routeOf(part), record.Part())
		})
	}
	return r
}

// part explains one of a page's parts. The page asks again at its deadline, while the first ask may go on.
func (x examination) part(route *partRoute, report func(client.Explanation)) exchange.Handler {
	return exchange.HandlerFunc(func(req *exchange.Request, resp *exchange.Response) error {
		if req.Haste == exchange.NoWait {
			return exchange.ErrWouldWait
		}
		record := explain.Begin(req, x.plan.config)
		found, err := route.find(req)
		if err == nil {
			err = x.examine(found, record, req, resp, (*compiledRoute).servePart)
		}
		report(record.End(resp, err))
		return err
	})
}
