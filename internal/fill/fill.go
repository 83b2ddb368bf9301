// Package fill fills in templates from a message or a job.
package fill

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/rewrite"
	"github.com/weirproxy/weir/internal/template"
)

// maxFillings bounds how often the lists in one message make a template repeat.
const maxFillings = 10_000

// Values are what there is for the references of templates, which know it as a request.
type Values struct {
	*exchange.Request
	names []string
}

// From returns the values of a header, a body, and parameters with these names.
func From(header exchange.Header, body []byte, names []string, params ...string) Values {
	return Values{&exchange.Request{Header: header, Body: exchange.Whole(body), Params: params}, names}
}

type filling = func(template.Ref) string

// fillings returns a way to fill in the references for each combination of the elements of those that are lists.
func (v Values) fillings(templates ...template.Template) ([]filling, error) {
	var refs []template.Ref
	var lists [][]string
	count := 1
	for _, t := range templates {
		for _, ref := range t.MustBind(v.names).Refs() {
			if slices.ContainsFunc(refs, ref.Is) {
				continue
			}
			elements, ok := ref.Elements(v.Request)
			if !ok || slices.ContainsFunc(elements, func(e string) bool { return strings.TrimSpace(e) == "" }) {
				return nil, fmt.Errorf("the message has no value for %s", ref)
			}
			refs = append(refs, ref)
			lists = append(lists, elements)
			count *= len(elements)
			if count > maxFillings {
				return nil, fmt.Errorf("the message has more than %d values for %s", maxFillings, t)
			}
		}
	}
	all := make([]filling, count)
	for n := range all {
		all[n] = func(ref template.Ref) string {
			rest, i := n, 0
			for ; !refs[i].Is(ref); i++ {
				rest /= len(lists[i])
			}
			return lists[i][rest%len(lists[i])]
		}
	}
	return all, nil
}

// Texts returns a template's text for each filling.
func (v Values) Texts(t template.Template) (texts []string, err error) {
	fillings, err := v.fillings(t)
	for _, fill := range fillings {
		texts = append(texts, string(t.Append(nil, fill)))
	}
	return texts, err
}

// Paths is Texts for a path, in which each value is escaped.
func (v Values) Paths(t config.Target) (paths []string, err error) {
	fillings, err := v.fillings(t.Templates()...)
	for _, fill := range fillings {
		path, err := (&rewrite.Target{Target: t}).Fill(v.Request, fill)
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, err
}

// OnePath is Paths where there must be one.
func (v Values) OnePath(t config.Target) (string, error) {
	if len(t.Path.Refs())+len(t.Query.Refs()) == 0 && !strings.ContainsAny(t.String(), "{}") {
		return t.String(), nil
	}
	paths, err := v.Paths(t)
	if err != nil {
		return "", err
	}
	if len(paths) != 1 {
		return "", fmt.Errorf("the message has a list where %s takes one value", t)
	}
	return paths[0], nil
}

// Lenient returns a template's text, or nothing if it does not fit the values.
func (v Values) Lenient(t template.Template) string {
	if bound, err := t.Bind(v.names); err == nil && !bound.Lacks(v.Request) {
		return bound.Expand(v.Request)
	}
	return ""
}
