package rewrite

import (
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/template"
)

// No value changes the shape of what a template makes of it.
func FuzzTemplate(f *testing.F) {
	for _, text := range []string{"/v2/{sku}?a={query.a}&b={cookie.b*}", "/{{x}}/{header.X}.{body.a.0}", "/.{sku}", "/%2{sku}"} {
		f.Add(text, "a/../b?c=d&e\r\n#")
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		var target config.Target
		params := []string{"sku"}
		if target.UnmarshalText([]byte(text)) != nil {
			return
		}
		for _, part := range target.Templates() {
			if _, err := part.Bind(params); err != nil || part.Uses(template.Parts) {
				return
			}
		}
		req := &exchange.Request{Target: "/", Params: []string{value}, Header: exchange.Header{{Name: "X", Value: value}}, Body: exchange.Whole([]byte(value))}
		fill := func(value string) (string, error) {
			return NewTarget(&target, route.Everything, params).Fill(req, func(template.Ref) string { return value })
		}
		plain, _ := fill("x")
		got, err := fill(value)
		for _, delimiter := range []string{"/", "&", "#", " ", "\r", "\n"} {
			path, query, _ := strings.Cut(got, "?")
			wantPath, wantQuery, _ := strings.Cut(plain, "?")
			if err == nil && (delimiter != "&" && strings.Count(path, delimiter) != strings.Count(wantPath, delimiter) || strings.Count(query, delimiter) != strings.Count(wantQuery, delimiter)) {
				t.Fatalf("%q with %q gives %q", text, value, got)
			}
		}
		edits := config.Edits{Set: map[config.Token]template.Template{"A": target.Path}}
		for _, field := range RequestFields(edits, params).Append(nil, nil, req) {
			if strings.ContainsAny(field.Value, "\r\n\x00") {
				t.Fatalf("%q with %q gives the field %q", text, value, field.Value)
			}
		}
	})
}
