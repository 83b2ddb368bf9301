package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// kinds are the ways in which the origin marks a page. Those that name {user} are made for one client.
var kinds = [][]string{
	{"Cache-Control: public, max-age=60"},
	{"Cache-Control: max-age=60, stale-while-revalidate=60", "Age: 60", `ETag: "{version}"`},
	{"Cache-Control: max-age=60", "Vary: Cookie", "For: {user}"},
	{"Cache-Control: private, max-age=60", "For: {user}"},
	{"Cache-Control: no-cache", `ETag: "{user}{version}"`, "Vary: Cookie", "For: {user}"},
	{"Cache-Control: max-age=60", "Set-Cookie: {user}", "For: {user}"},
}

var pageText = regexp.MustCompile(`(?m)^page (\d+) version (\d+) for (\S*) \.+$`)

// Clients read, change and purge a few pages at random, through an origin that fails now and then.
func TestPromisesHoldUnderRandomLoad(t *testing.T) {
	t.Parallel()
	var versions, purged [12]atomic.Int64
	var fetches atomic.Int64
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		n, version, user := fetches.Add(1), fmt.Sprint(versions[page].Load()), r.Header.Get("Cookie")
		time.Sleep(time.Duration(n%4) * time.Millisecond)
		w.Header().Set("Surrogate-Key", fmt.Sprint("page", page))
		for _, field := range kinds[page%len(kinds)] {
			name, value, _ := strings.Cut(strings.NewReplacer("{user}", user, "{version}", version).Replace(field), ": ")
			w.Header().Set(name, value)
		}
		body := fmt.Sprintf("page %d version %s for %s %s", page, version, w.Header().Get("For"), strings.Repeat(".", 1+page*3000))
		if n%17 == 0 {
			flush(w, body[:20])
			panic(http.ErrAbortHandler)
		}
		http.ServeContent(w, r, "page.txt", time.Time{}, strings.NewReader(body))
	}))
	defer backend.Close()
	w := startWeir(t, `
cache: {memory: 256KB}
upstreams: {app: {servers: [%q]}}
routes: {plain: {match: /, upstream: app}, ttl: {match: /ttl, upstream: app, cache: {ttl: 1m}}}`, backend.URL)

	var answered atomic.Int64
	var clients sync.WaitGroup
	for client := range uint64(12) {
		clients.Go(func() {
			random, user := rand.New(rand.NewPCG(client, 0)), fmt.Sprint("user=", client%4)
			for range 200 {
				page := random.IntN(len(versions))
				if random.IntN(10) == 0 {
					version := versions[page].Add(1)
					if _, err := w.call(http.MethodPost, "/v1/purge", fmt.Sprintf(`{"tags": ["page%d"]}`, page)); err != nil {
						t.Error(err)
					}
					purged[page].Store(version)
				}
				oldest := purged[page].Load()
				got, err := exchange(w.addr, http.MethodGet, fmt.Sprint([]string{"/", "/ttl"}[random.IntN(2)], "?page=", page), "",
					[]string{"Cookie: " + user, "Accept-Encoding: " + []string{"", "gzip", "zstd"}[random.IntN(3)]})
				if strings.HasPrefix(got, "502") || strings.HasSuffix(got, "[cut]\n") {
					continue
				}
				m := pageText.FindStringSubmatch(got)
				if m == nil || err != nil {
					t.Errorf("%v: %.600s", err, got)
					return
				}
				version, _ := strconv.ParseInt(m[2], 10, 64)
				personal := strings.Contains(got, "\nFor:")
				if answered.Add(1); m[1] != fmt.Sprint(page) || version < oldest || personal && m[3] != user {
					t.Errorf("%s asked for page %d after version %d was purged in, and got\n%.600s", user, page, oldest, got)
				}
			}
		})
	}
	if clients.Wait(); answered.Load() < 2000 || w.metric(`weir_cache_requests_total{outcome="hit"`) < 100 {
		t.Errorf("only %d requests were answered, or too few from the cache", answered.Load())
	}
}
