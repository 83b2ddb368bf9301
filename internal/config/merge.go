package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/template"
)

// maxParts bounds a page's parts, those of the pages among them included.
const maxParts = 256

// A Merge makes one JSON object of several routes' replies.
type Merge struct {
	// Select is the query parameter with which a client picks parts.
	Select  string           `yaml:"select"`
	Timeout time.Duration    `yaml:"timeout"`                 // for the whole page
	Parts   map[string]*Part `yaml:"parts" schema:"required"` // the page's members, each with the path of another route
	// Names are the parts' in the order of the file.
	Names []string
}

func (m *Merge) setDefaults() { m.Timeout = 5 * time.Second }

// A Part is one member of a page. In the file it may be its path alone.
type Part struct {
	Path     *Target `yaml:"path" schema:"required"` // a template for a path and query of this gateway
	Optional bool    `yaml:"optional"`               // if it fails, it is null and the page goes on
	As       string  `yaml:"as" enum:"json,text"`    // text makes the reply a JSON string
}

func (p *Part) setDefaults() { p.As = "json" }

// UnmarshalText reads the short form.
func (p *Part) UnmarshalText(text []byte) error {
	p.Path = new(Target)
	return p.Path.UnmarshalText(text)
}

// IsText reports whether the reply becomes a JSON string.
func (p *Part) IsText() bool { return strings.EqualFold(p.As, "text") }

// Needs returns the names of the parts that the path refers to.
func (p *Part) Needs() (names []string) {
	for _, ref := range slices.Concat(p.Path.Path.Refs(), p.Path.Query.Refs()) {
		if name, _, _ := strings.Cut(ref.Name, "."); ref.Source == template.Parts {
			names = append(names, name)
		}
	}
	return names
}

// Sample returns the part's request with values that no pattern's own text fits. The route that it
// matches is the one that the part is for.
func (p *Part) Sample(host string) *exchange.Request {
	return &exchange.Request{Method: "GET", Host: host, Target: strings.Join(p.Path.Path.Literals(), "%01")}
}

// Order returns the names with each after those that it needs, or else some that need each other.
func (m *Merge) Order() (order, cycle []string) {
	for left := slices.Clone(m.Names); len(left) > 0; {
		i := slices.IndexFunc(left, func(name string) bool {
			return !slices.ContainsFunc(m.Parts[name].Needs(), func(needed string) bool { return slices.Contains(left, needed) })
		})
		if i < 0 {
			return nil, left
		}
		order, left = append(order, left[i]), slices.Delete(left, i, i+1)
	}
	return order, nil
}

func (m *Merge) check(r *report, path string) {
	r.require(m.Timeout > 0, path+".timeout", "must be more than zero")
	r.require(len(m.Parts) > 0, path+".parts", "name at least one, such as price: /price/{sku}")
	r.require(len(m.Parts) <= maxParts, path+".parts", "a page has at most %d", maxParts)
	for name, part := range m.Parts {
		at := path + ".parts." + name
		r.require(!strings.Contains(name, "."), at, "a part's name has no dot")
		r.require(name != exchange.DegradedStale, at, "in Weir-Degraded, this name stands for a stale copy")
		r.require(part.IsText() || strings.EqualFold(part.As, "json"), at+".as", "must be json or text")
		if part.Path == nil || part.Path.Path.String() == "" {
			r.fault(at, "path is missing")
			delete(m.Parts, name)
		}
	}
	m.Names = slices.SortedFunc(maps.Keys(m.Parts), func(a, b string) int { return r.order[path+".parts."+a] - r.order[path+".parts."+b] })
	for name, part := range m.Parts {
		for _, needed := range part.Needs() {
			at := path + ".parts." + name
			r.require(m.Parts[needed] != nil, at, "no part is named %s; %s", needed, suggest(needed, m.Names))
			r.require(m.Parts[needed] == nil || !m.Parts[needed].IsText(), at, "%s is text, and has no fields", needed)
		}
	}
	if len(m.Parts) <= maxParts {
		_, cycle := m.Order()
		r.require(cycle == nil, path+".parts", "there is a cycle among %s", strings.Join(cycle, ", "))
	}
}

// checkPages follows each page's parts to their routes, on each host that the page serves.
func (c *Config) checkPages(r *report, table *route.Table[string]) {
	for name, rt := range c.Routes {
		if rt.Merge == nil {
			continue
		}
		var hosts []string
		for _, pattern := range rt.Match {
			hosts = append(hosts, pattern.Host)
			if pattern.Host == "" {
				hosts = append(hosts, table.Hosts()...)
			}
		}
		for _, partName := range rt.Merge.Names {
			part := rt.Merge.Parts[partName]
			r.require(slices.ContainsFunc(hosts, func(host string) bool { _, ok, _ := table.Match(part.Sample(host)); return ok }),
				"routes."+name+".merge.parts."+partName, "no route takes a GET for %s, whatever its values", part.Path.Path)
		}
		for _, host := range hosts {
			if fault := c.explore(table, host, []string{name}, new(int)); fault != "" {
				r.fault("routes."+name+".merge", "%s", fault)
				break
			}
		}
	}
}

// explore counts the parts below the last page of a trail, and returns what is wrong with them.
func (c *Config) explore(table *route.Table[string], host string, trail []string, parts *int) (fault string) {
	merge := c.Routes[trail[len(trail)-1]].Merge
	for _, name := range merge.Names {
		switch next, ok, _ := table.Match(merge.Parts[name].Sample(host)); {
		case slices.Contains(trail, next):
			return "there is a cycle of pages: " + strings.Join(append(trail, next), " > ")
		case *parts == maxParts:
			return fmt.Sprintf("with the pages among them, there are more than %d parts", maxParts)
		case ok && c.Routes[next].Merge != nil:
			*parts++
			if fault := c.explore(table, host, append(trail, next), parts); fault != "" {
				return fault
			}
		default:
			*parts++
		}
	}
	return ""
}
