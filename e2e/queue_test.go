package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestAQueuedFetchIsSentOnlyWhileSomeoneWantsIt(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var asked []string
	release := make(chan struct{})
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		asked = append(asked, r.URL.Path)
		mu.Unlock()
		<-release
		w.Header().Set("Cache-Control", "max-age=60")
	}))
	defer backend.Close()
	w := startWeir(t, "upstreams: {app: {servers: [%q], pool: {max: 1}}}\nroutes: {all: {match: /, upstream: app}}", backend.URL)
	await := func(metric string, want float64) {
		if !eventually(func() bool { return w.metric(metric) == want }) {
			t.Errorf("%s is %v, not %v", metric, w.metric(metric), want)
		}
	}
	var staying sync.WaitGroup
	stay := func(path string) {
		staying.Go(func() {
			if got, err := exchange(w.addr, http.MethodGet, path, "", nil); !strings.HasPrefix(got, "200") {
				t.Error(got, err)
			}
		})
	}
	stay("/first")
	await("weir_upstream_pool_active", 1)
	var leaving []func() error
	for _, path := range []string{"/unwanted", "/wanted"} {
		conn, err := dial(w.addr)
		must(t, err)
		fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: shop.test\r\n\r\n", path)
		leaving = append(leaving, conn.Close)
	}
	await("weir_upstream_pool_queued", 2)
	for range 5 {
		stay("/wanted")
	}
	await("weir_cache_waiters", 5)
	for _, leave := range leaving {
		must(t, leave())
	}
	await(`weir_requests_total{code="499"`, 2)
	close(release)
	staying.Wait()
	if !slices.Equal(asked, []string{"/first", "/wanted"}) {
		t.Errorf("the backend was asked for %v", asked)
	}
}
