package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"
)

// check finds the faults that no single value shows, and fills in the defaults that depend on others.
func (c *Config) check(r *report) error {
	c.checkListeners(r)
	c.checkTLS(r)
	r.require(c.Data != "", "data", "name a folder")
	if on, err := parseBool(c.AccessLog); err == nil {
		r.require(!on, "access_log", "name stdout or a file")
		c.AccessLog = ""
	}
	r.require(c.Compress.Level >= 1 && c.Compress.Level <= 9, "compress.level", "must be from 1 to 9")
	c.Tracing.check(r)
	c.API.check(r)
	c.Clients.check(r)
	c.Bus.check(r)
	c.checkSharing(r)
	c.Cache.check(r)
	for _, name := range slices.Sorted(maps.Keys(c.Upstreams)) {
		c.Upstreams[name].check(r, "upstreams."+name)
	}
	for name, s := range c.Stores {
		s.check(r, "stores."+name)
	}
	for name, f := range c.Filters {
		f.check(r, "filters."+name)
	}
	c.checkRoutes(r)
	c.checkGroups(r)
	c.checkQueues(r)
	c.checkRabbitMQ(r)
	return r.err()
}

var bareVariable = regexp.MustCompile(`^\$[A-Z_]+$`)

func (r *report) require(ok bool, path, format string, args ...any) {
	if !ok {
		r.fault(path, format, args...)
	}
}

// refuse finds keys that must not be there.
func (r *report) refuse(path, why string, keys ...string) {
	for _, key := range keys {
		r.require(!r.has(path+"."+key), path+"."+key, "%s", why)
	}
}

func (r *report) requirePositive(path string, timeouts map[string]time.Duration) {
	for key, d := range timeouts {
		r.require(d > 0, path+"."+key, "must be more than zero")
	}
}

func (c *Config) checkListeners(r *report) {
	r.require(len(c.Listen) > 0, "listen", "name at least one address")
	taken := []Address{c.API.Listen}
	for i, l := range c.Listen {
		r.require(!slices.ContainsFunc(taken, l.clashes), index("listen", i), "%s is used twice, in listen or api.listen", l.Address)
		taken = append(taken, l.Address)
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
	if !r.has("cache.max_object") {
		c.MaxObject = min(c.Memory/4, 16*MB)
	}
	r.require(c.MaxObject <= min(c.Memory/2, GB), "cache.max_object", "must be at most half of cache.memory, and at most 1GB")
}
