package route

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/exchange"
)

// A Table finds the most specific pattern that matches a request. A pattern with a host comes before
// one without. Then the leftmost segment that differs decides: a literal, a parameter with more text
// around it, one with less, the rest of the path. The method decides last.
type Table[T any] struct {
	hosts   map[string]*node[T]
	anyHost node[T]
}

type node[T any] struct {
	segment  segment
	literals map[string]*node[T]
	params   []*node[T] // the most specific first
	tail     []end[T]   // patterns that take the rest of the path
	exact    []end[T]   // patterns that end here
}

type end[T any] struct {
	method   string
	captures bool // the rest of the path is a parameter
	value    T
}

// Add adds a pattern. If an equivalent one is there already, Add returns that one's value and false.
func (t *Table[T]) Add(p Pattern, value T) (T, bool) {
	n := &t.anyHost
	if p.Host != "" {
		n = child(&t.hosts, p.Host)
	}
	ends, added := &n.exact, end[T]{method: p.Method, value: value}
	for _, s := range p.segments {
		switch s.kind {
		case literal:
			n = child(&n.literals, s.prefix)
		case param:
			n = n.paramChild(s)
		}
		ends = &n.exact
		if s.kind == rest || s.kind == subtree {
			ends, added.captures = &n.tail, s.kind == rest
		}
	}
	for _, e := range *ends {
		if e.method == p.Method {
			return e.value, false
		}
	}
	*ends = append(*ends, added)
	return value, true
}

func child[T any](children *map[string]*node[T], name string) *node[T] {
	if *children == nil {
		*children = map[string]*node[T]{}
	}
	if (*children)[name] == nil {
		(*children)[name] = &node[T]{}
	}
	return (*children)[name]
}

func (n *node[T]) paramChild(s segment) *node[T] {
	i, found := slices.BinarySearchFunc(n.params, s, func(have *node[T], s segment) int {
		h := have.segment
		return cmp.Or(
			len(s.prefix)+len(s.suffix)-len(h.prefix)-len(h.suffix), len(s.prefix)-len(h.prefix),
			strings.Compare(h.prefix, s.prefix), strings.Compare(h.suffix, s.suffix))
	})
	if !found {
		n.params = slices.Insert(n.params, i, &node[T]{segment: s})
	}
	return n.params[i]
}

// Hosts returns the hosts that patterns name.
func (t *Table[T]) Hosts() []string { return slices.Sorted(maps.Keys(t.hosts)) }

// Match finds the request's pattern and sets req.Params. If there is none, allowed lists the methods
// that the path would have matched with. The path must have passed [CheckPath].
func (t *Table[T]) Match(req *exchange.Request) (value T, ok bool, allowed []string) {
	s := search[T]{req: req}
	req.Params = req.Params[:0]
	path := req.Path()
	if path == "*" {
		path = "/"
	}
	if len(t.hosts) > 0 {
		if n := t.hosts[Hostname(req.Host)]; n != nil && s.below(n, path) {
			return s.value, true, nil
		}
	}
	if s.below(&t.anyHost, path) {
		return s.value, true, nil
	}
	slices.Sort(s.allowed)
	return value, false, slices.Compact(s.allowed)
}

type search[T any] struct {
	req     *exchange.Request
	value   T
	allowed []string
}

// below matches path, which is empty or starts with a slash, against the patterns under n.
func (s *search[T]) below(n *node[T], path string) bool {
	if path == "" {
		return s.choose(n.exact) != nil
	}
	path = strings.TrimLeft(path, "/") // empty segments do not count
	if len(n.literals)+len(n.params) > 0 && s.belowChild(n, path) {
		return true
	}
	e := s.choose(n.tail)
	if e != nil && e.captures {
		s.req.Params = append(s.req.Params, s.unescape(path))
	}
	return e != nil
}

func (s *search[T]) belowChild(n *node[T], path string) bool {
	text, after := path, ""
	if i := strings.IndexByte(path, '/'); i >= 0 {
		text, after = path[:i], path[i:]
	}
	text = s.unescape(text)
	if next := n.literals[text]; next != nil && s.below(next, after) {
		return true
	}
	for _, next := range n.params {
		value, hasPrefix := strings.CutPrefix(text, next.segment.prefix)
		value, hasSuffix := strings.CutSuffix(value, next.segment.suffix)
		if !hasPrefix || !hasSuffix || value == "" {
			continue
		}
		s.req.Params = append(s.req.Params, value)
		if s.below(next, after) {
			return true
		}
		s.req.Params = s.req.Params[:len(s.req.Params)-1]
	}
	return false
}

// choose picks among patterns with one path: the method itself, GET for HEAD, or no method.
func (s *search[T]) choose(ends []end[T]) *end[T] {
	var best *end[T]
	for i := range ends {
		switch e := &ends[i]; {
		case e.method == s.req.Method:
			s.value = e.value
			return e
		case e.method == "GET" && s.req.Method == http.MethodHead, e.method == "" && best == nil:
			best, s.value = e, e.value
		}
	}
	if best == nil {
		for _, e := range ends {
			s.allowed = append(s.allowed, e.method)
			if e.method == "GET" {
				s.allowed = append(s.allowed, "HEAD")
			}
		}
	}
	return best
}

func (s *search[T]) unescape(text string) string {
	if strings.IndexByte(text, '%') < 0 {
		return text
	}
	return s.req.Scratch.Keep(appendUnescaped(s.req.Scratch.Tail(), text, ""))
}
