// Package template holds the two small languages of the configuration: templates, which build text
// from a request, and expressions, which judge a reply.
package template

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/exchange"
)

// A Source is the part of a request that a reference reads.
type Source uint8

// The sources.
const (
	Param  Source = iota // {sku}
	IP                   // {ip}
	Header               // {header.X-Token}
	Cookie               // {cookie.region}
	Query                // {query.q}
)

// A Ref is one {reference} in a template.
type Ref struct {
	Source Source
	Name   string
	index  int // of a parameter, once bound
}

// A Template is text with references to a request. Bind it before use.
type Template struct {
	text     string
	literals []string // one more than refs
	refs     []Ref
}

var (
	reference = regexp.MustCompile(`\{[^{}]*\}`)
	refSyntax = regexp.MustCompile(`^\{(?:([A-Za-z_]\w*)|(header|cookie)\.([\w!#$%&'+.^|~-]+\*?)|(query)\.(\S+))\}$`)
	sources   = map[string]Source{"header": Header, "cookie": Cookie, "query": Query}
)

func (t Template) String() string { return t.text }

// UnmarshalText parses a template.
func (t *Template) UnmarshalText(text []byte) error {
	*t = Template{text: string(text), literals: reference.Split(string(text), -1)}
	if strings.ContainsAny(strings.Join(t.literals, ""), "{}") {
		return fmt.Errorf("%q has an unmatched brace", text)
	}
	for _, written := range reference.FindAllString(t.text, -1) {
		m := refSyntax.FindStringSubmatch(written)
		if m == nil || m[2] != "cookie" && strings.Contains(written, "*") {
			return fmt.Errorf("%s is not a reference; write {parameter}, {ip}, {header.Name}, {cookie.name} or {query.name}", written)
		}
		t.refs = append(t.refs, Ref{Source: sources[m[2]+m[4]], Name: m[1] + m[3] + m[5]})
	}
	return nil
}

// Bind returns the template for requests that matched a pattern with these parameters.
func (t Template) Bind(params []string) (Template, error) {
	t.refs = slices.Clone(t.refs)
	for i := range t.refs {
		ref := &t.refs[i]
		if ref.Source != Param {
			continue
		}
		if ref.index = slices.Index(params, ref.Name); ref.index < 0 {
			if ref.Name != "ip" {
				return t, fmt.Errorf("{%s} is not a parameter of the route's pattern", ref.Name)
			}
			ref.Source = IP
		}
	}
	return t, nil
}

// Refs returns the template's references.
func (t Template) Refs() []Ref { return t.refs }

// Expand returns the text for a request, in memory of its own. A value that is absent is empty.
func (t Template) Expand(req *exchange.Request) string {
	var text strings.Builder
	for i, literal := range t.literals {
		text.WriteString(literal)
		if i < len(t.refs) {
			for value := range t.refs[i].Values(req) {
				text.WriteString(value)
				break
			}
		}
	}
	return text.String()
}

// NamesCookie reports whether the reference is to this cookie. A final * stands for any ending.
func (r Ref) NamesCookie(name string) bool {
	prefix, wild := strings.CutSuffix(r.Name, "*")
	return r.Source == Cookie && (name == r.Name || wild && strings.HasPrefix(name, prefix))
}

// Values yields what the request holds for the reference: nothing, one value, or several if the
// client repeated it.
func (r Ref) Values(req *exchange.Request) iter.Seq[string] {
	return func(yield func(string) bool) { r.values(req, yield) }
}

func (r Ref) values(req *exchange.Request, yield func(string) bool) {
	switch r.Source {
	case Param:
		yield(req.Params[r.index])
	case IP:
		yield(req.IP)
	case Header:
		if strings.EqualFold(r.Name, "Host") {
			yield(req.Host)
			return
		}
		for value := range req.Header.Values(r.Name) {
			if !yield(value) {
				return
			}
		}
	case Cookie:
		for cookie := range req.Header.Cookies() {
			if r.NamesCookie(cookie.Name()) && !yield(cookie.Value()) {
				return
			}
		}
	case Query:
		for pair := range exchange.QueryPairs(req.Query()) {
			if exchange.UnescapeQuery(pair.Name()) == r.Name && !yield(exchange.UnescapeQuery(pair.Value())) {
				return
			}
		}
	}
}
