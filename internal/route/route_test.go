package route

import (
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/exchange"
)

func tableOf(t *testing.T, texts ...string) *Table[string] {
	t.Helper()
	table := new(Table[string])
	for _, text := range texts {
		var p Pattern
		if err := p.UnmarshalText([]byte(text)); err != nil {
			t.Fatal(err)
		}
		table.Add(p, text)
	}
	return table
}

func TestTheMostSpecificPatternWins(t *testing.T) {
	table := tableOf(t, "/", "/{$}", "/a/", "/a/b", "GET /a/{x}", "/a/{x}.html", "/a/v{x}.html", "POST /a/b",
		"/a/{x}/{rest...}", "shop.test/a/{x}", "/café")
	for request, want := range map[string]string{
		"GET h /":                  "/{$}",
		"GET h /a":                 "/",
		"GET h /a/":                "/a/",
		"GET h /a/b":               "/a/b",
		"POST h /a/b":              "POST /a/b",
		"HEAD h /a/c?x=/":          "GET /a/{x} c",
		"PUT h /a/c":               "/a/",
		"GET h /a/c%2Fd":           "GET /a/{x} c/d",
		"GET h /a/1.html":          "/a/{x}.html 1",
		"GET h /a/v1.html":         "/a/v{x}.html 1",
		"GET h /a/.html":           "GET /a/{x} .html",
		"GET h /a/b/c/d%20e":       "/a/{x}/{rest...} b c/d e",
		"GET h //a///%62":          "/a/b",
		"GET shop.test.:8080 /a/b": "shop.test/a/{x} b",
		"GET shop.test /b":         "/",
		"GET h /caf%c3%A9":         "/café",
		"OPTIONS h *":              "/{$}",
	} {
		words := strings.Fields(request)
		req := &exchange.Request{Method: words[0], Host: words[1], Target: words[2]}
		pattern, _, _ := table.Match(req)
		if got := strings.Join(append([]string{pattern}, req.Params...), " "); got != want {
			t.Errorf("%s: got %q, want %q", request, got, want)
		}
	}
}

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

func TestMatchingAgreesWithServeMux(t *testing.T) {
	random, compared := rand.New(rand.NewPCG(1, 2)), 0
	for range 300 {
		mux, patterns := http.NewServeMux(), []string{}
		for range 6 {
			pattern := pick(random, "", "GET ", "POST ") + pick(random, "", "/a", "/{x}") + pick(random, "", "/b", "/{y}") +
				pick(random, "/a", "/b", "/{z}", "/", "/{$}", "/{rest...}")
			func() {
				defer func() { _ = recover() }() // ServeMux refuses some pairs that weir ranks
				mux.Handle(pattern, http.NotFoundHandler())
				patterns = append(patterns, pattern)
			}()
		}
		table := tableOf(t, patterns...)
		for range 20 {
			method, target := pick(random, "GET", "HEAD", "POST"), pick(random, "", "/a", "/c")+pick(random, "", "/b", "/a%2Fb")+pick(random, "/a", "/b", "/")
			handler, want := mux.Handler(httptest.NewRequest(method, target, nil))
			reply := httptest.NewRecorder()
			if handler.ServeHTTP(reply, httptest.NewRequest(method, target, nil)); reply.Code/100 == 3 {
				continue // weir does not redirect
			}
			compared++
			if got, _, _ := table.Match(&exchange.Request{Method: method, Target: target}); got != want {
				t.Fatalf("%s %s among %q: got %q, want %q", method, target, patterns, got, want)
			}
		}
	}
	if compared < 3000 {
		t.Errorf("only %d requests were compared", compared)
	}
}

// No origin may find a way up in an accepted path, whatever it takes for a separator.
func TestAnAcceptedPathStaysWhereItIs(t *testing.T) {
	random, accepted := rand.New(rand.NewPCG(3, 4)), 0
	for range 50_000 {
		target := "/open/"
		for range 1 + random.IntN(6) {
			target += pick(random, ".", ".", "%2e", "%2E", "/", "%2f", `\`, "%5C", "a", ";", "%3b", "%", "%25")
		}
		if CheckPath(target) != nil {
			continue
		}
		accepted++
		decoded, err := url.PathUnescape(target)
		segments := strings.Split(strings.ReplaceAll(decoded, `\`, "/"), "/")
		for i := range segments {
			segments[i], _, _ = strings.Cut(segments[i], ";")
		}
		if cleaned := path.Clean(strings.Join(segments, "/")); err != nil || !strings.HasPrefix(cleaned+"/", "/open/") {
			t.Fatalf("%s was accepted, and means %s (%v)", target, cleaned, err)
		}
		if once := Canonical(target); Canonical(once) != once {
			t.Fatalf("%s has the canonical forms %s and %s", target, once, Canonical(once))
		}
	}
	if accepted < 5000 {
		t.Errorf("only %d paths were accepted", accepted)
	}
}

func TestBadPatternsAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"price":              "not a pattern",
		"GET POST /a":        "not a pattern",
		"http://shop.test/a": "not a host name",
		"/a?b=1":             "leave out the query",
		"/api/*":             "end with / for a subtree",
		"/users/:id":         "write {name}",
		"/{a}{b}":            "one {name}",
		"/{a}/{a}":           "twice",
		"/{a...}/b":          "whole last segment",
		"/a//b":              "empty segment",
		"/a/../b":            "segment",
	} {
		if err := new(Pattern).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
