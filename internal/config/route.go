package config

import (
	"maps"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/template"
)

// A Route says how the requests that match its patterns are answered.
type Route struct {
	Match    []route.Pattern `yaml:"match" schema:"required"` // patterns, such as "GET /price/{sku}" or /static/
	Upstream string          `yaml:"upstream"`                // the name of the backend
	// Merge answers in place of an upstream.
	Merge *Merge `yaml:"merge"`
	Batch *Batch `yaml:"batch"`
	// Publish is the topic on which each request becomes a message, in place of an upstream.
	Publish *template.Template `yaml:"publish"`
	// Queue is where each request becomes a job, likewise.
	Queue string   `yaml:"queue"`
	Job   JobRules `yaml:"job"`
	// Identity says whose Idempotency-Key it is.
	Identity *template.Template `yaml:"identity"`
	// Internal keeps clients from the route, which only pages can then reach.
	Internal bool `yaml:"internal"`
	// JSONP is the query parameter that names a callback.
	JSONP string `yaml:"jsonp"`

	// Timeout replaces the upstream's.
	Timeout time.Duration `yaml:"timeout"`
	Path    *Target       `yaml:"path"` // a template for the path to ask the upstream for
	Headers Headers       `yaml:"headers"`

	Allow  *Access `yaml:"allow"` // only these clients are served
	Deny   *Access `yaml:"deny"`  // these clients get 403
	Auth   *Auth   `yaml:"auth"`
	CORS   *CORS   `yaml:"cors"`
	Params Params  `yaml:"params"` // checks on parameters, by name; the rest of the query is dropped
	// MaxBody is the largest request body. Zero means any size.
	MaxBody Size    `yaml:"max_body"`
	Limits  []Limit `yaml:"limits"` // on rate, concurrency and bandwidth

	Exists   *Exists    `yaml:"exists"`
	Cache    RouteCache `yaml:"cache"`
	Fallback *Fallback  `yaml:"fallback"` // what answers when the upstream fails and no stale copy can
}

func (rt *Route) setDefaults() {
	rt.Cache.StaleIfError = 5 * time.Minute
	rt.Job.setDefaults()
}

// Stores reports whether the route answers by storing the request, as a message or a job.
func (rt *Route) Stores() bool { return rt.Publish != nil || rt.Queue != "" }

func (c *Config) checkRoutes(r *report) {
	names := slices.Sorted(maps.Keys(c.Routes))
	slices.SortStableFunc(names, func(a, b string) int { return r.lines["routes."+a] - r.lines["routes."+b] })
	var table route.Table[string]
	for _, name := range names {
		rt, path := c.Routes[name], "routes."+name
		r.require(len(rt.Match) > 0, path+".match", "name the requests that the route takes, such as \"GET /price/{sku}\" or /")
		for i, pattern := range rt.Match {
			other, added := table.Add(pattern, name)
			r.require(added, index(path+".match", i), "%q matches the same requests as a pattern of route %s", pattern, other)
		}
		rt.check(r, path)
		rt.Exists.check(r, path+".exists", c.Filters)
		c.checkStoresOf(rt, r, path)
		if r.has(path + ".queue") {
			requireNamed(r, path+".queue", "queue", rt.Queue, c.Queues)
		}
		for at, upstream := range rt.upstreams() {
			requireNamed(r, path+at, "upstream", upstream, c.Upstreams)
		}
	}
	c.checkAffinities(r)
	c.checkPages(r, &table)
	for _, name := range names {
		for i, location := range c.Routes[name].Cache.Warm {
			r.require(c.Routes[name].reaches(&table, name, location), index("routes."+name+".cache.warm", i),
				"a GET for %s does not reach this route", location.Host+location.Target)
		}
	}
}

func (rt *Route) check(r *report, path string) {
	r.require(rt.Timeout > 0 || !r.has(path+".timeout"), path+".timeout", "must be more than zero")
	rt.Headers.Request.check(r, path+".headers.request")
	rt.Headers.Response.check(r, path+".headers.response")
	rt.Allow.check(r, path+".allow")
	rt.Deny.check(r, path+".deny")
	rt.Auth.check(r, path+".auth")
	rt.CORS.check(r, path+".cors")
	for name, param := range rt.Params {
		at := path + ".params." + string(name)
		inPath := !slices.ContainsFunc(rt.Match, func(p route.Pattern) bool { return !slices.Contains(p.Params, string(name)) })
		param.check(r, at, inPath)
		r.require(inPath || !rt.Cache.Ignore.Query.Match(string(name)), at, "is also under cache.ignore")
	}
	r.require(len(rt.Limits) <= MaxLimits, path+".limits", "a route has at most %d", MaxLimits)
	for i := range rt.Limits {
		rt.Limits[i].check(r, index(path+".limits", i))
		r.require(rt.Limits[i].Divert != rt.Upstream || rt.Upstream == "", index(path+".limits", i)+".divert", "is the route's own upstream")
	}
	rt.Cache.check(r, path+".cache", rt.Batch != nil)
	if rt.Fallback != nil {
		rt.Fallback.check(r, path+".fallback")
	}
	rt.checkKind(r, path)
	rt.checkTemplates(r, path)
}

// upstreams returns the names of those that the route uses, by their keys.
func (rt *Route) upstreams() map[string]string {
	all := map[string]string{}
	if rt.Merge == nil && !rt.Stores() {
		all[".upstream"] = rt.Upstream
	}
	for i, l := range rt.Limits {
		if l.Divert != "" {
			all[index(".limits", i)+".divert"] = l.Divert
		}
	}
	if rt.Fallback != nil && rt.Fallback.Upstream != "" {
		all[".fallback.upstream"] = rt.Fallback.Upstream
	}
	return all
}

func (c *Config) checkStoresOf(rt *Route, r *report, path string) {
	if r.has(path + ".cache.store") {
		requireNamed(r, path+".cache.store", "store", rt.Cache.Store, c.Stores)
	}
	r.require(rt.Cache.Store != "" || !r.has(path+".cache.shard"), path+".cache.shard", "needs store")
	for i, l := range rt.Limits {
		if at := index(path+".limits", i) + ".store"; r.has(at) && requireNamed(r, at, "store", l.Store, c.Stores) {
			r.require(c.Stores[l.Store].Redis != nil, at, "limits are counted in Redis, and %s is memcached", l.Store)
			r.require(l.Rate.Amount > 0, at, "needs rate; concurrent and bandwidth are counted on each node")
		}
	}
}

// requireNamed requires a name to be that of one of some things, and reports whether it is.
func requireNamed[T any](r *report, path, kind, name string, all map[string]*T) bool {
	if all[name] == nil {
		fault := "name the " + kind
		if name != "" {
			fault = "no " + kind + " is named " + name
		}
		r.fault(path, "%s; %s", fault, suggest(name, slices.Sorted(maps.Keys(all))))
	}
	return all[name] != nil
}

// reaches reports whether a location belongs to the named route, on one of its patterns' hosts.
func (rt *Route) reaches(table *route.Table[string], name string, location Location) bool {
	return slices.ContainsFunc(rt.Match, func(p route.Pattern) bool {
		req := exchange.Request{Method: "GET", Host: location.Host, Target: location.Target}
		if req.Host == "" {
			req.Host = p.Host
		}
		found, _, _ := table.Match(&req)
		return found == name && route.CheckPath(req.Path()) == nil
	})
}
