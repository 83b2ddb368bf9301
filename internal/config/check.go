package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/template"
)

// check finds the faults that no single value shows, and fills in the defaults that depend on others.
func (c *Config) check(r *report) error {
	c.checkListeners(r)
	r.require(c.Data != "", "data", "name a folder")
	if on, err := parseBool(c.AccessLog); err == nil {
		r.require(!on, "access_log", "name stdout or a file")
		c.AccessLog = ""
	}
	r.require(!strings.ContainsFunc(c.API.Token, func(c rune) bool { return c <= ' ' || c > '~' }),
		"api.token", "a token is printable ASCII without spaces")
	r.require(!bareVariable.MatchString(c.API.Token), "api.token", "a variable needs braces, as in ${WEIR_TOKEN}")
	r.require(c.Compress.Level >= 1 && c.Compress.Level <= 9, "compress.level", "must be from 1 to 9")
	c.Clients.check(r)
	c.Cache.check(r)
	for _, name := range slices.Sorted(maps.Keys(c.Upstreams)) {
		c.Upstreams[name].check(r, "upstreams."+name)
	}
	c.checkRoutes(r)
	return r.err()
}

var bareVariable = regexp.MustCompile(`^\$[A-Z_]+$`)

func (r *report) require(ok bool, path, format string, args ...any) {
	if !ok {
		r.fault(path, format, args...)
	}
}

func (r *report) requirePositive(path string, timeouts map[string]time.Duration) {
	for key, d := range timeouts {
		r.require(d > 0, path+"."+key, "must be more than zero")
	}
}

func (c *Config) checkListeners(r *report) {
	r.require(len(c.Listen) > 0, "listen", "name at least one address")
	for i, address := range c.Listen {
		taken := slices.Contains(c.Listen[:i], address) || address == c.API.Listen && !strings.HasSuffix(address.Addr, ":0")
		r.require(!taken, index("listen", i), "%s is used twice, in listen or api.listen", address)
	}
}

// checkLoops finds a server that is weir itself, to which each request would go round without end.
func (c *Config) checkLoops() error {
	for name, u := range c.Upstreams {
		for _, server := range u.Servers {
			if i := slices.IndexFunc(c.Listen, server.URL.reaches); i >= 0 {
				return fmt.Errorf("upstream %s: %s is where weir itself listens (%s); give weir another address with listen or --listen",
					name, server.URL, c.Listen[i])
			}
		}
	}
	return nil
}

func (c *Clients) check(r *report) {
	r.require(c.MaxHeader >= KB && c.MaxHeader <= MB, "clients.max_header", "must be from 1KB to 1MB")
	r.require(c.MaxConnections > 0, "clients.max_connections", "must be more than zero")
	r.requirePositive("clients", map[string]time.Duration{
		"header_timeout": c.HeaderTimeout, "body_timeout": c.BodyTimeout,
		"send_timeout": c.SendTimeout, "idle_timeout": c.IdleTimeout,
	})
}

func (c *Cache) check(r *report) {
	r.require(c.Memory >= 16*KB, "cache.memory", "must be at least 16KB; write a size such as 256MB")
	r.require(strings.EqualFold(c.Policy, "tinylfu"), "cache.policy", "%q is not a policy; the only one so far is tinylfu", c.Policy)
	if !r.has("cache.max_object") {
		c.MaxObject = min(c.Memory/4, 16*MB)
	}
	r.require(c.MaxObject <= min(c.Memory/2, GB), "cache.max_object", "must be at most half of cache.memory, and at most 1GB")
}

func (u *Upstream) check(r *report, path string) {
	r.require(len(u.Servers) > 0, path+".servers", "name at least one server, such as http://localhost:3000")
	secure := false
	for i, server := range u.Servers {
		at := index(path+".servers", i)
		r.require(server.URL.Addr != "", at, "url is missing")
		r.require(!slices.Contains(u.Servers[:i], server), at, "%s is listed twice", server.URL)
		secure = secure || server.URL.TLS
	}
	r.require(secure || u.TLS == UpstreamTLS{}, path+".tls", "no server's URL starts with https://")
	r.require(u.Host == "" || route.ValidHost(u.Host), path+".host", "%q is not a host name", u.Host)
	r.requirePositive(path, map[string]time.Duration{
		"timeout": u.Timeout, "connect_timeout": u.ConnectTimeout, "body_timeout": u.BodyTimeout,
	})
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
