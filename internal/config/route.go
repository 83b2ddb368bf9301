package config

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/template"
)

// A Route says how the requests that match its patterns are answered.
type Route struct {
	Match    []route.Pattern `yaml:"match"`
	Upstream string          `yaml:"upstream"`
	// MaxBody is the largest request body. Zero means any size.
	MaxBody Size       `yaml:"max_body"`
	Cache   RouteCache `yaml:"cache"`
}

func (r *Route) setDefaults() { r.Cache.StaleIfError = 5 * time.Minute }

// RouteCache adds to what the origin's headers say about caching. In the file it may be false.
type RouteCache struct {
	Off bool
	// TTL is the lifetime of a reply that states none. With it, the origin is sent only the key.
	TTL Lifetime `yaml:"ttl"`
	// Negative is the same for 404 and 410.
	Negative time.Duration `yaml:"negative"`
	// Jitter shortens each lifetime by a random share, up to this one.
	Jitter               float64       `yaml:"jitter"`
	StaleWhileRevalidate time.Duration `yaml:"stale_while_revalidate"`
	StaleIfError         time.Duration `yaml:"stale_if_error"`
	// Bypass sends a request through whole if it has a value for any of these.
	Bypass []template.Template `yaml:"bypass"`
	// Vary adds to the key.
	Vary   []template.Template `yaml:"vary"`
	Ignore Ignore              `yaml:"ignore"`
	Tags   []template.Template `yaml:"tags"`
	// Valid must hold of a 2xx reply, or the fetch has failed.
	Valid template.Condition `yaml:"valid"`
	// Warm are fetched at start and kept fresh.
	Warm []Location `yaml:"warm"`
}

// UnmarshalText reads the short form, true or false.
func (c *RouteCache) UnmarshalText(text []byte) error { return parseOff(string(text), &c.Off) }

// Ignore names what is left out of both the key and the fetch.
type Ignore struct {
	Query   Globs `yaml:"query"`
	Cookies Globs `yaml:"cookies"`
	Host    bool  `yaml:"host"`
}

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
		if c.Upstreams[rt.Upstream] == nil {
			fault := "an upstream is needed"
			if rt.Upstream != "" {
				fault = "no upstream is named " + rt.Upstream
			}
			r.fault(path+".upstream", "%s; %s", fault, suggest(rt.Upstream, slices.Sorted(maps.Keys(c.Upstreams))))
		}
		rt.Cache.check(r, path+".cache", rt.Match)
	}
	for _, name := range names {
		for i, location := range c.Routes[name].Cache.Warm {
			r.require(c.Routes[name].reaches(&table, name, location), index("routes."+name+".cache.warm", i),
				"a GET for %s does not reach this route", location.Host+location.Target)
		}
	}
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

func (c *RouteCache) check(r *report, path string, patterns []route.Pattern) {
	r.require(c.Jitter >= 0 && c.Jitter < 1, path+".jitter", "must be a share from 0 to less than 1, such as 0.1")
	r.require(c.Negative == 0 || c.TTL != 0, path+".negative", "needs ttl, without which the origin's headers alone decide")
	for key, templates := range map[string][]template.Template{"bypass": c.Bypass, "vary": c.Vary, "tags": c.Tags} {
		for i, t := range templates {
			at := index(path+"."+key, i)
			r.require(t.String() != "" && (key == "tags" || len(t.Refs()) > 0), at,
				"%q refers to nothing in the request; write one such as \"{header.Accept-Language}\" or \"{cookie.session}\"", t)
			for _, pattern := range patterns {
				_, err := t.Bind(pattern.Params)
				r.require(err == nil, at, "%v %q", err, pattern)
			}
			for _, ref := range t.Refs() {
				r.require(key != "vary" || !c.Ignore.covers(ref), at, "%s is also under ignore", t)
			}
		}
	}
}

func (i Ignore) covers(ref template.Ref) bool {
	return ref.Source == template.Query && i.Query.Match(ref.Name) ||
		ref.Source == template.Cookie && i.Cookies.Match(ref.Name) ||
		ref.Source == template.Header && i.Host && strings.EqualFold(ref.Name, "Host")
}
