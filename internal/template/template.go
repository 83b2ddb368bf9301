// Package template holds the two small languages of the configuration: templates, which build text
// from a request, and expressions, which judge a reply or a message, or reshape one.
package template

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/exchange"
)

// A Template is text with references to a request. Bind it before use.
type Template struct {
	text     string
	literals []string // one more than refs
	refs     []Ref
}

var (
	reference = regexp.MustCompile(`\{\{|\}\}|\{[^{}]*\}`)
	refSyntax = regexp.MustCompile(`^\{(?:([A-Za-z_]\w*)|(header|cookie)\.([\w!#$%&'+.^|~-]+\*?)|(query|jwt|body|parts)\.(\S+))\}$`)
	sources   = map[string]Source{"header": Header, "cookie": Cookie, "query": Query, "jwt": JWT, "body": Body, "parts": Parts}
)

func (t Template) String() string { return t.text }

// UnmarshalText parses a template, in which a doubled brace stands for one.
func (t *Template) UnmarshalText(text []byte) error {
	between := reference.Split(string(text), -1)
	if strings.ContainsAny(strings.Join(between, ""), "{}") {
		return fmt.Errorf("%q has an unmatched brace; write {{ and }} for real ones", text)
	}
	*t = Template{text: string(text), literals: []string{between[0]}}
	for i, written := range reference.FindAllString(t.text, -1) {
		if written == "{{" || written == "}}" {
			t.literals[len(t.refs)] += written[1:] + between[i+1]
			continue
		}
		t.literals = append(t.literals, between[i+1])
		m := refSyntax.FindStringSubmatch(written)
		if m == nil || m[2] != "cookie" && strings.Contains(written, "*") {
			return fmt.Errorf("%s is not a reference; write {parameter}, {ip}, {header.Name}, {cookie.name}, "+
				"{query.name}, {jwt.claim} or {body.field}, and {{ }} for real braces", written)
		}
		t.refs = append(t.refs, Ref{Source: sources[m[2]+m[4]], Name: m[1] + m[3] + m[5]})
	}
	return nil
}

// Bind returns the template for requests whose Params have these names.
func (t Template) Bind(params []string) (Template, error) {
	t.refs = slices.Clone(t.refs)
	for i := range t.refs {
		ref := &t.refs[i]
		if ref.Source != Param {
			continue
		}
		if ref.index = slices.Index(params, ref.Name); ref.index < 0 {
			if ref.Name != "ip" {
				return t, fmt.Errorf("{%s} is not a parameter under params, or of the pattern", ref.Name)
			}
			ref.Source = IP
		}
	}
	return t, nil
}

// MustBind is Bind for a template that the configuration's check has bound before.
func (t Template) MustBind(params []string) Template {
	bound, err := t.Bind(params)
	if err != nil {
		panic(err)
	}
	return bound
}

// Refs returns the template's references.
func (t Template) Refs() []Ref { return t.refs }

// Literals returns the text around the references.
func (t Template) Literals() []string { return t.literals }

// Uses reports whether the template refers to a source.
func (t Template) Uses(source Source) bool {
	return slices.ContainsFunc(t.refs, func(r Ref) bool { return r.Source == source })
}

// Lacks reports whether the template has references, and the request a value for none of them.
func (t Template) Lacks(req *exchange.Request) bool {
	return len(t.refs) > 0 && !slices.ContainsFunc(t.refs, func(r Ref) bool { return r.First(req) != "" })
}

// Append appends the template's text, with what value returns in place of each reference.
func (t Template) Append(b []byte, value func(Ref) string) []byte {
	for i, literal := range t.literals {
		b = append(b, literal...)
		if i < len(t.refs) {
			b = append(b, value(t.refs[i])...)
		}
	}
	return b
}

// Expand returns the text for a request, unescaped, in its scratch memory.
func (t Template) Expand(req *exchange.Request) string {
	return req.Scratch.Keep(t.Append(req.Scratch.Tail(), func(r Ref) string { return r.First(req) }))
}
