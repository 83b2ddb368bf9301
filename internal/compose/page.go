// Package compose makes one response of others: a page of its parts, or a script of some JSON. The bytes
// that it is given are spliced, never decoded.
package compose

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/rewrite"
	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/template"
)

// A Page is a merge, for the requests that match one pattern. It is an [exchange.Handler].
type Page struct {
	parts    []part // in the order of the file
	order    []int  // each part after those that it needs
	selector string
	timeout  time.Duration
}

type part struct {
	name           string
	optional, text bool
	needs          []int
	target         *rewrite.Target
	handler        exchange.Handler
	// What the path takes from the client beside the page's own URL.
	fields  []string
	address bool
}

// NewPage returns a page whose parts are answered by the handlers that routeOf gives.
func NewPage(cfg *config.Merge, pattern route.Pattern, params []string, routeOf func(*config.Part) exchange.Handler) *Page {
	indexes := func(names []string) (found []int) {
		for _, name := range names {
			found = append(found, slices.Index(cfg.Names, name))
		}
		return found
	}
	order, _ := cfg.Order()
	p := &Page{order: indexes(order), selector: cfg.Select, timeout: cfg.Timeout}
	for _, name := range cfg.Names {
		c := cfg.Parts[name]
		target := *c.Path
		target.HasQuery = true // a part gets no query but its own
		next := part{
			name: name, optional: c.Optional, text: c.IsText(), needs: indexes(c.Needs()),
			target: rewrite.NewTarget(&target, pattern, params), handler: routeOf(c),
		}
		for _, ref := range slices.Concat(next.target.Path.Refs(), next.target.Query.Refs()) {
			switch ref.Source {
			case template.Header:
				next.fields = append(next.fields, ref.Name)
			case template.Cookie:
				next.fields = append(next.fields, "Cookie")
			case template.IP:
				next.address = true
			}
		}
		p.parts = append(p.parts, next)
	}
	return p
}

// Serve is the life of a page.
func (p *Page) Serve(req *exchange.Request, resp *exchange.Response) error {
	if !req.IsRead() {
		return exchange.MethodNotAllowed("GET, HEAD")
	}
	a := begin(p, req)
	defer a.end()
	if err := a.choose(); err != nil {
		return err
	}
	if err := a.gather(); err != nil {
		return err
	}
	return a.splice(resp)
}

func (p *Page) index(name string) int {
	return slices.IndexFunc(p.parts, func(p part) bool { return p.name == name })
}

// choose marks the parts that the client has selected, and those that they need.
func (a *assembly) choose() error {
	selected := false
	for pair := range exchange.QueryPairs(a.req.Query()) {
		if a.selector == "" || exchange.UnescapeQuery(pair.Name()) != a.selector {
			continue
		}
		for name := range strings.FieldsFuncSeq(exchange.UnescapeQuery(pair.Value()), func(c rune) bool { return c == ',' || c == ' ' }) {
			i := a.index(name)
			if i < 0 {
				return exchange.Refuse(http.StatusBadRequest, "the parameter %s names %.40q, which is not a part of this page", a.selector, name)
			}
			a.slots[i].shown, selected = true, true
		}
	}
	for _, i := range slices.Backward(a.order) {
		s := &a.slots[i]
		s.shown = s.shown || !selected
		if s.shown || s.state == needed {
			s.state = needed
			for _, other := range a.parts[i].needs {
				a.slots[other].state = needed
			}
		}
	}
	return nil
}
