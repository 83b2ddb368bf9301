package template

import (
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/exchange"
)

func TestABodyIsReadAsJSONOrAsAForm(t *testing.T) {
	var template Template
	if err := template.UnmarshalText([]byte("{{{body.a.0.b}}}")); err != nil {
		t.Fatal(err)
	}
	for body, want := range map[string]string{
		"\uFEFF\r\n" + `{"x": {"a": 1}, "a": [{"b": "\u00e9"}]}`: "{é}",
		`{"a": [{"b": 9007199263392129}]}`:                       "{9007199263392129}",
		`{"a": [{"b": null}]}`:                                   "{}",
		`{"a": "[{\"b\": 1}]"}`:                                  "{}",
		"x=1&a.0.b=c+d":                                          "{c d}",
		strings.Repeat("[", 20<<20):                              "{}", // which a recursive parser does not survive
	} {
		req := &exchange.Request{Body: exchange.Whole([]byte(body))}
		req.Header.Add("Content-Type", "application/x-www-form-urlencoded")
		if got := template.Expand(req); got != want {
			t.Errorf("%.60s: got %s, want %s", body, got, want)
		}
	}
}
