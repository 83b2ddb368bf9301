package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/template"
)

// Rewrites returns the templates that shape what the origin is asked, by their keys.
func (rt *Route) Rewrites() map[string]template.Template {
	all := map[string]template.Template{}
	if rt.Path != nil {
		all[".path"], all[".path[?]"] = rt.Path.Path, rt.Path.Query
	}
	for name, t := range rt.Headers.Request.Set {
		all[".headers.request.set."+string(name)] = t
	}
	return all
}

// keyedTemplates returns those whose values are part of the cache key.
func (rt *Route) keyedTemplates() map[string]template.Template {
	all := rt.Rewrites()
	for i, t := range rt.Cache.Vary {
		all[index(".cache.vary", i)] = t
	}
	return all
}

// templates returns all of the route's, by their keys.
func (rt *Route) templates() map[string]template.Template {
	all := rt.keyedTemplates()
	for name, t := range rt.Headers.Response.Set {
		all[".headers.response.set."+string(name)] = t
	}
	all[".cache.shard"] = rt.Cache.Shard
	if rt.Exists != nil {
		all[".exists.key"] = rt.Exists.Key
	}
	for key, t := range map[string]*template.Template{".publish": rt.Publish, ".identity": rt.Identity, ".job.unique": rt.Job.Unique, ".job.key": rt.Job.Key} {
		if t != nil {
			all[key] = *t
		}
	}
	if rt.Merge != nil {
		for name, part := range rt.Merge.Parts {
			all[".merge.parts."+name], all[".merge.parts."+name+"[?]"] = part.Path.Path, part.Path.Query
		}
	}
	for i, l := range rt.Limits {
		all[index(".limits", i)+".key"] = l.Key
	}
	for key, templates := range map[string][]template.Template{".cache.bypass": rt.Cache.Bypass, ".cache.tags": rt.Cache.Tags} {
		for i, t := range templates {
			all[index(key, i)] = t
		}
	}
	return all
}

// ReadsBody reports whether the route stores the body, or a template of its own or of its upstreams refers to it.
func (c *Config) ReadsBody(rt *Route) bool {
	all := slices.Collect(maps.Values(rt.templates()))
	for _, name := range rt.upstreams() {
		key, _ := c.Upstreams[name].Affinity()
		all = append(all, key)
	}
	return rt.Stores() || slices.ContainsFunc(all, func(t template.Template) bool { return t.Uses(template.Body) })
}

// checkTemplates finds the references that could never have a value.
func (rt *Route) checkTemplates(r *report, path string) {
	keyed := rt.keyedTemplates()
	for key, t := range rt.templates() {
		at := path + strings.TrimSuffix(key, "[?]")
		for _, pattern := range rt.Match {
			params := rt.Params.Of(pattern)
			if strings.HasPrefix(key, ".cache.tags") || strings.HasPrefix(key, ".exists") || key == ".cache.shard" {
				r.require(rt.Batch == nil || rt.Batch.Param == BatchID || !slices.Contains(params, BatchID) || !strings.Contains(t.String(), "{id}"), at,
					"{id} is both an item's id and a parameter; give the parameter another name")
				params = rt.ItemParams(pattern)
			}
			_, err := t.Bind(params)
			r.require(err == nil, at, "%v %q", err, pattern)
			shadowed := strings.Contains(t.String(), "{ip}") && slices.Contains(rt.Params.Of(pattern), "ip")
			r.require(!shadowed || !strings.HasPrefix(key, ".limits") && !strings.HasPrefix(key, ".headers"), at,
				"{ip} would be the parameter, not the client's address; give the parameter another name")
		}
		_, isKeyed := keyed[key]
		for _, ref := range t.Refs() {
			r.require(!isKeyed || !rt.Cache.Ignore.covers(ref), at, "%s is also under ignore", ref)
			r.require(ref.Source != template.Parts || strings.HasPrefix(key, ".merge"), at, "%s is for the path of a part", ref)
			r.require(ref.Source != template.JWT || rt.Auth != nil && rt.Auth.JWT != nil, at, "%s needs auth.jwt", ref)
			r.require(ref.Source != template.Query || rt.Params == nil || rt.Params[ParamName(ref.Name)] != nil, at,
				"%s is dropped, since it is not under params", ref)
		}
	}
}

// checkAffinities finds a balancer's key that none of its routes can fill in. Some of them need not.
func (c *Config) checkAffinities(r *report) {
	usable := map[string]bool{}
	for _, rt := range c.Routes {
		for _, name := range rt.upstreams() {
			if u := c.Upstreams[name]; u != nil {
				key, _ := u.Affinity()
				usable[name] = usable[name] || slices.ContainsFunc(rt.Match, func(p route.Pattern) bool {
					_, err := key.Bind(rt.Params.Of(p))
					return err == nil
				})
			}
		}
	}
	for name, ok := range usable {
		r.require(ok || len(r.faults) > 0, "upstreams."+name+".balance", "no route to this upstream has the parameters that the hash names")
	}
}
