package route

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/exchange"
)

// A path that passes cannot climb under any reading, and all its spellings have one route.
func FuzzPath(f *testing.F) {
	for _, path := range []string{"/a/b", "//a/%62.html", "/a/..;x/b", `/a\%2e%2E/b`, "/a%2Fb/c", "/a/%25/%zz"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		if !strings.HasPrefix(path, "/") || strings.Contains(path, "?") || CheckPath(path) != nil {
			return
		}
		for _, reading := range append(OtherReadings(path), path) {
			decoded, err := url.PathUnescape(reading)
			if segments := strings.Split(decoded, "/"); err != nil || slices.Contains(segments, "..") || slices.Contains(segments, ".") {
				t.Fatalf("%q passes, and can be read as %q: %v", path, decoded, err)
			}
		}
		table, canonical := tableOf(t, "/", "/a/", "/a/b", "/a/{x}", "/a/{x}.html", "/{x}/c/{rest...}"), Canonical(path)
		first, second := &exchange.Request{Method: "GET", Target: path}, &exchange.Request{Method: "GET", Target: canonical}
		one, _, _ := table.Match(first)
		if other, _, _ := table.Match(second); one != other || Canonical(canonical) != canonical {
			t.Fatalf("%q has the route %s, and as %q %s", path, one, canonical, other)
		}
	})
}

func FuzzPattern(f *testing.F) {
	for _, text := range []string{"GET h/a/{x}/{rest...}", "/v{x}.html", "/{$}", "/a/%7Bb/"} {
		f.Add(text, "/a/b/c")
	}
	f.Fuzz(func(t *testing.T, text, path string) {
		var p Pattern
		if p.UnmarshalText([]byte(text)) != nil || !strings.HasPrefix(path, "/") {
			return
		}
		req := &exchange.Request{Method: p.Method, Host: p.Host, Target: path}
		if _, ok, _ := tableOf(t, p.String()).Match(req); ok && len(req.Params) != len(p.Params) || p.Path()[0] != '/' {
			t.Fatalf("%q gives %q for %q", text, req.Params, path)
		}
	})
}
