package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/storetest"
)

// A shop is a backend whose pages say its version, and some nodes that share a store in front of it.
type shop struct {
	*testing.T
	config           string
	version, fetches atomic.Int32
}

func newShop(t *testing.T, store string) *shop {
	s := &shop{T: t}
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.fetches.Add(1); strings.HasSuffix(r.URL.Path, "slow") {
			time.Sleep(300 * time.Millisecond)
		}
		if w.Header().Set("Surrogate-Key", "all"); strings.HasSuffix(r.URL.Path, "private") {
			w.Header().Set("Cache-Control", "private")
		}
		if ids := r.URL.Query().Get("ids"); ids != "" {
			_, _ = io.WriteString(w, `{"`+strings.ReplaceAll(ids, ",", `":1,"`)+`":1}`)
		} else {
			fmt.Fprintf(w, `"v%d"`, s.version.Load())
		}
	}))
	t.Cleanup(backend.Close)
	s.config = fmt.Sprintf(`
stores: {core: {%s, timeout: 500ms}}
upstreams: {app: {servers: [%q]}}
routes:
  item: {match: "/item/{id}", upstream: app, cache: {ttl: 1h, store: core, shard: "{id}"}}
  items: {match: /items, upstream: app, batch: {param: ids}, cache: {ttl: 1h, store: core}}
  page: {match: /page, merge: {parts: {a: /item/1, b: /item/2, c: "/items?ids=1,2"}}}
`, store, backend.URL)
	return s
}

// node starts one on a folder, which is a new one if dir is empty, and waits for its shards.
func (s *shop) node(dir string, shardsUp float64) *weir {
	if dir == "" {
		dir = s.TempDir()
	}
	must(s.T, os.WriteFile(filepath.Join(dir, "weir.yaml"), []byte(s.config), 0o600))
	w := startIn(s.T, dir, anyPorts...)
	s.await(w, shardsUp)
	return w
}

func (s *shop) await(w *weir, shardsUp float64) {
	s.Helper()
	if !eventually(func() bool { return w.metric("weir_store_shard_up") == shardsUp }) {
		s.Fatalf("%v shards are up, not %v:\n%s", w.metric("weir_store_shard_up"), shardsUp, w.stderr())
	}
}

// items reads enough of them to meet every shard.
func (s *shop) items(w *weir, patterns ...string) {
	s.Helper()
	for i := range 12 {
		w.expect(s.T, fmt.Sprint("/item/", i), "Accept: */*", patterns...)
	}
}

func (s *shop) purge(w *weir) {
	s.version.Add(1)
	_, err := w.call(http.MethodPost, "/v1/purge", `{"tags": ["all"]}`)
	must(s.T, err)
}

func (s *shop) wantFetches(want int32) {
	s.Helper()
	if got := s.fetches.Swap(0); got != want {
		s.Errorf("%d fetches, not %d", got, want)
	}
}

func TestNodesShareEntriesAndPurgesThroughEachKindOfStore(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) (store string, shards float64){
		"redis": func(t *testing.T) (string, float64) {
			return fmt.Sprintf("redis: [%q, %q]",
				storetest.StartRedis(t, storetest.Options{Password: "hunter2"}).URL(), storetest.StartRedis(t, storetest.Options{Unix: true}).Addr), 2
		},
		"memcached": func(t *testing.T) (string, float64) {
			return fmt.Sprintf("memcached: [%q, %q]", storetest.StartMemcached(t).Addr, storetest.StartMemcached(t).Addr), 2
		},
		"cluster": func(t *testing.T) (string, float64) {
			return fmt.Sprintf("redis: %q", storetest.StartCluster(t, storetest.Options{}).URL()), 1
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store, shards := open(t)
			s := newShop(t, store)
			a, b := s.node("", shards), s.node("", shards)
			s.items(a, "stored")
			s.items(b, `"v0"`, "; hit.*detail=store")
			a.expect(t, "/items?ids=1,2", "Accept: */*", "stored")
			s.node("", shards).expect(t, "/page", "Accept: */*", `^\{"a":"v0","b":"v0","c":\{"1":1,"2":1\}\}$`)
			s.wantFetches(13)

			var clients sync.WaitGroup
			for _, w := range []*weir{a, b, a, b} {
				clients.Go(func() { w.expect(t, "/item/slow", "Accept: */*", `"v0"`) })
			}
			clients.Wait()
			s.wantFetches(1)
			a.expect(t, "/item/private", "Accept: */*", "detail=private")
			b.expect(t, "/item/private", "Accept: */*", "detail=private")

			s.purge(a)
			s.items(s.node("", shards), `"v1"`)
			s.items(a, `"v1"`)
			storetest.Eventually(t, func() error { return b.lacks("/item/1", `"v1"`) })

			s.version.Add(1)
			_, err := exchange(b.addr, http.MethodPost, "/item/1", "", nil)
			must(t, err)
			storetest.Eventually(t, func() error { return a.lacks("/item/1", `"v2"`) })
			if status, _ := a.call(http.MethodGet, "/v1/status", ""); strings.Contains(status+a.stderr(), "hunter2") {
				t.Error("a password is shown")
			}
		})
	}
}

func (w *weir) lacks(target, pattern string) error {
	got, err := exchange(w.addr, http.MethodGet, target, "", nil)
	if err == nil && !matches(pattern, got) {
		err = fmt.Errorf("no %#q in\n%s", pattern, got)
	}
	return err
}

func TestAPurgeHoldsAcrossAShardsReturnAndARestart(t *testing.T) {
	t.Parallel()
	sick, well := storetest.StartRedis(t, storetest.Options{}), storetest.StartRedis(t, storetest.Options{})
	s, dir := newShop(t, fmt.Sprintf("redis: [{url: %q, name: a}, {url: %q, name: b}]", sick.Addr, well.Addr)), t.TempDir()
	w := s.node(dir, 2)

	// Reads go on past a frozen shard, and it is told of the purge that it has missed.
	s.items(w, `"v0"`)
	s.items(s.node("", 2), `"v0"`, "detail=store")
	sick.Freeze()
	s.purge(w)
	s.items(w, `"v1"`)
	s.await(w, 1)
	s.purge(w)
	sick.Thaw()
	s.await(w, 2)
	s.items(s.node("", 2), `"v2"`)

	// A restart forgets no purge, and no entry that is still good.
	must(t, w.stop())
	w = s.node(dir, 2)
	s.items(w, `"v2"`, "detail=store")
	s.purge(w)
	must(t, w.kill())
	w = s.node(dir, 2)
	s.items(w, `"v3"`)
}

func TestAShardThatComesBackWithOldDataIsEmptied(t *testing.T) {
	t.Parallel()
	for _, purgeWhile := range []string{"up", "down"} {
		t.Run(purgeWhile, func(t *testing.T) {
			t.Parallel()
			redis := storetest.StartRedis(t, storetest.Options{})
			s, dir := newShop(t, "redis: "+redis.Addr), t.TempDir()
			w := s.node(dir, 1)
			s.items(w, `"v0"`)
			storetest.Eventually(t, func() error {
				if keys := redis.Do("KEYS", "*:e:*"); strings.Count(keys, ":e:") != 12 {
					return fmt.Errorf("the entries are %s", keys)
				}
				return nil
			})
			if redis.Save(); purgeWhile == "down" {
				redis.Kill()
			}
			s.purge(w)
			must(t, w.kill())
			redis.Restart()
			s.items(s.node(dir, 1), `"v1"`)
		})
	}
}

func TestTwoStoresOnOneServerKeepTheirLogsApart(t *testing.T) {
	t.Parallel()
	redis := storetest.StartRedis(t, storetest.Options{})
	s := newShop(t, fmt.Sprintf(`redis: "redis://%s/1"}, rest: {redis: "redis://%[1]s/2"`, redis.Addr))
	w := s.node("", 2)
	s.items(w, `"v0"`)
	time.Sleep(200 * time.Millisecond) // for each log to be read a few times
	s.items(s.node("", 2), `"v0"`, "detail=store")
	s.purge(w)
	s.items(s.node("", 2), `"v1"`)
}

func TestTheTierFollowsASentinelFailover(t *testing.T) {
	t.Parallel()
	group := storetest.StartSentinel(t, storetest.Options{})
	s := newShop(t, fmt.Sprintf("redis: %q", group.URL()))
	w := s.node("", 1)
	s.items(w, `"v0"`)
	group.Master.Kill()
	s.purge(w)
	group.Failover()
	s.await(w, 1)
	s.items(w, `"v1"`)
	other := s.node("", 1)
	s.items(other, `"v1"`, "detail=store")
}

func TestALimitIsCountedForAllNodesAndWithoutRedisForEach(t *testing.T) {
	t.Parallel()
	redis := storetest.StartRedis(t, storetest.Options{})
	s := newShop(t, "redis: "+redis.Addr)
	s.config += `  limited: {match: /limited, upstream: app, limits: {key: "{header.User}", rate: 3/h, store: core}}`
	a, b := s.node("", 1), s.node("", 1)
	for _, w := range []*weir{a, b, a} {
		w.expect(t, "/limited", "User: ann", `\A200`)
	}
	b.expect(t, "/limited", "User: ann", `\A429`, `Retry-After: 1[12]\d\d`)
	b.expect(t, "/limited", "User: bob", `\A200`)
	redis.Kill()
	a.expect(t, "/limited", "User: ann", `\A200`)
	a.expect(t, "/limited", "User: ann", `\A429`)
}
