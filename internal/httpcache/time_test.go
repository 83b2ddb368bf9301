package httpcache

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/metrics"
)

// A rig is one stage in front of an origin in memory, for tests in which time passes.
type rig struct {
	*Stage

	mu      sync.Mutex
	fetches int
	header  exchange.Header
	delay   time.Duration
	down    bool
	body    func() exchange.Body
}

func withRig(t *testing.T, settings string, test func(*testing.T, *rig)) {
	t.Helper()
	cfg, err := config.Parse("test", []byte("upstreams: {a: {servers: [unix:/a]}}\nroutes: {a: {match: /, upstream: a, cache: "+settings+"}}"))
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		r, store := new(rig), NewStore(cfg.Cache)
		defer store.Close()
		r.Stage = NewStage(store, Route{
			Cache: cfg.Routes["a"].Cache, Origin: rigOrigin{r},
			Compressor: &compress.Compressor{Compress: cfg.Compress}, Metrics: new(metrics.Route),
			Warn: func(string, *exchange.Request, error) {},
		})
		test(t, r)
	})
}

type rigOrigin struct{ *rig }

func (o rigOrigin) Serve(_ *exchange.Request, resp *exchange.Response) error {
	o.mu.Lock()
	o.fetches++
	resp.Status, resp.Header, resp.Body = 200, append(resp.Header, o.header...), exchange.Whole(fmt.Append(nil, o.fetches))
	if o.body != nil {
		resp.Body = o.body()
	}
	o.mu.Unlock()
	time.Sleep(o.delay)
	if resp.Arrived = time.Now(); o.down {
		return errors.New("down")
	}
	return nil
}

func (r *rig) serve(target string, header ...exchange.Field) (*exchange.Response, error) {
	resp := new(exchange.Response)
	return resp, r.Serve(&exchange.Request{Method: "GET", Target: target, Header: header, Start: time.Now()}, resp)
}

// after waits, and returns the outcome and body of a read.
func (r *rig) after(wait time.Duration, target string) string {
	time.Sleep(wait)
	resp, err := r.serve(target)
	if synctest.Wait(); err != nil {
		return "error"
	}
	return fmt.Sprintf("%s %s", resp.Cache.Outcome, resp.Body.Bytes)
}

func (r *rig) expect(t *testing.T, wait time.Duration, want string) {
	t.Helper()
	if got := r.after(wait, "/"); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestAnEntryGoesThroughItsWindows(t *testing.T) {
	withRig(t, "{ttl: 30s, stale_while_revalidate: 10s, stale_if_error: 1m}", func(t *testing.T, r *rig) {
		r.expect(t, 0, "miss 1")
		r.expect(t, 30*time.Second-1, "hit 1")
		r.expect(t, 1, "stale 1")
		r.expect(t, 0, "hit 2")
		r.expect(t, 40*time.Second, "miss 3")
		r.down = true
		r.expect(t, 89*time.Second, "stale 3")
		r.expect(t, time.Second, "error")
	})
}

func TestLifetimes(t *testing.T) {
	const date = "Date: Sat, 01 Jan 2000 00:00:00 GMT|" // when a test's clock starts
	for fields, want := range map[string]time.Duration{
		"":                             time.Hour,
		"Cache-Control: public":        time.Hour,
		"Cache-Control: MAX-AGE=\"7\"": 7 * time.Second,
		"Cache-Control: max-age=7, s-maxage=9|Age: 4, 100":                          5 * time.Second,
		"Cache-Control: max-age=60|Date: Fri, 31 Dec 1999 23:59:29 GMT":             30 * time.Second,
		"Cache-Control: max-age=7|X-Accel-Expires: 20|Age: 5":                       20 * time.Second,
		"Cache-Control: max-age=7|X-Accel-Expires: @946684840":                      40 * time.Second,
		"CDN-Cache-Control: max-age=50|X-Accel-Expires: 20|Cache-Control: no-cache": 50 * time.Second,
		date + "Expires: Sat, 01 Jan 2000 00:02:00 GMT":                             2 * time.Minute,
		date + "Expires: 0":                  0,
		"Cache-Control: max-age=soon":        0,
		"Pragma: no-cache":                   0,
		"Cache-Control: private; max-age=60": 0,
	} {
		withRig(t, "{ttl: 1h}", func(t *testing.T, r *rig) {
			for line := range strings.SplitSeq(fields, "|") {
				if name, value, ok := strings.Cut(line, ": "); ok {
					r.header.Add(name, value)
				}
			}
			r.after(0, "/")
			if want > 0 && r.after(want-1, "/") != "hit 1" || strings.HasSuffix(r.after(1, "/"), " 1") {
				t.Errorf("%s: the lifetime is not %v", fields, want)
			}
		})
	}
}

func TestForeverOutlastsYears(t *testing.T) {
	withRig(t, "{ttl: forever}", func(t *testing.T, r *rig) {
		r.expect(t, 0, "miss 1")
		if left := time.Until(r.staleAt(r.store.cache.Get(r.key(&exchange.Request{Target: "/"})))); left < 10*365*24*time.Hour {
			t.Errorf("it is fresh for %v", left)
		}
		r.expect(t, 2*time.Hour, "hit 1")
	})
}

func TestJitterOnlyShortens(t *testing.T) {
	withRig(t, "{ttl: 100s, jitter: 0.5}", func(t *testing.T, r *rig) {
		lifetimes := map[int64]bool{}
		for i := range 200 {
			r.after(0, fmt.Sprint("/", i))
			resp, _ := r.serve(fmt.Sprint("/", i))
			if lifetimes[resp.Cache.TTL] = true; resp.Cache.TTL < 50 || resp.Cache.TTL > 100 {
				t.Fatalf("a lifetime of %d s", resp.Cache.TTL)
			}
		}
		if len(lifetimes) < 20 {
			t.Errorf("only %d lifetimes", len(lifetimes))
		}
	})
}

func TestFiftyUncacheableRequestsTakeTwoFetchesTime(t *testing.T) {
	withRig(t, "true", func(t *testing.T, r *rig) {
		r.delay = time.Second
		for _, want := range []time.Duration{2 * time.Second, time.Second} {
			start := time.Now()
			var clients sync.WaitGroup
			for range 50 {
				clients.Go(func() { _, _ = r.serve("/") })
			}
			if clients.Wait(); time.Since(start) != want {
				t.Errorf("they took %v, not %v", time.Since(start), want)
			}
		}
	})
}

func TestAStormOfPurgesStarvesNoRead(t *testing.T) {
	withRig(t, "{ttl: 1h, tags: [all]}", func(t *testing.T, r *rig) {
		r.delay = time.Second
		var storm sync.WaitGroup
		storm.Go(func() {
			for range 100 {
				time.Sleep(90 * time.Millisecond)
				r.store.Purge(Purge{Tags: []string{"all"}})
			}
		})
		r.expect(t, 0, "miss 2")
		r.expect(t, 0, "miss 4")
		storm.Wait()
	})
}

type pipeStream struct{ *io.PipeReader }

func (pipeStream) Trailer() exchange.Header { return nil }
func (pipeStream) Watch(exchange.Client)    {}

func TestWaitersAreNotHeldByABodyThatNeverEnds(t *testing.T) {
	withRig(t, "{ttl: 1h}", func(t *testing.T, r *rig) {
		var ends []*io.PipeWriter
		r.body = func() exchange.Body {
			reader, writer := io.Pipe()
			ends = append(ends, writer)
			return exchange.Body{Stream: pipeStream{reader}, Length: exchange.Unknown}
		}
		for _, want := range []time.Duration{patience, longPatience, patience} {
			start := time.Now()
			if resp, err := r.serve("/"); err != nil || resp.Body.Stream == nil || time.Since(start) != want {
				t.Errorf("got %v after %v", err, time.Since(start))
			}
		}
		for _, end := range ends {
			end.Close()
		}
	})
}

func TestAPanicInAFetchFreesItsWaiters(t *testing.T) {
	withRig(t, "{ttl: 1h}", func(t *testing.T, r *rig) {
		r.delay, r.body = time.Second, func() exchange.Body { return exchange.Body{Stream: pipeStream{}, Length: 1} }
		failures := make(chan error)
		for range 3 {
			go func() { _, err := r.serve("/"); failures <- err }()
		}
		for range 3 {
			if err := <-failures; err == nil {
				t.Error("a read succeeded")
			}
		}
		r.body = nil
		r.expect(t, 0, "miss 2")
	})
}

func TestABodyIsCompressedOnceAndCounted(t *testing.T) {
	withRig(t, "{ttl: 1h}", func(t *testing.T, r *rig) {
		r.header.Add("Content-Type", "text/html")
		r.body = func() exchange.Body { return exchange.Whole([]byte(strings.Repeat("text ", 1000))) }
		r.after(0, "/")
		plain := r.store.Stats().Bytes
		first, _ := r.serve("/", exchange.Field{Name: "Accept-Encoding", Value: "gzip"})
		second, _ := r.serve("/", exchange.Field{Name: "Accept-Encoding", Value: "br, gzip"})
		if &first.Body.Bytes[0] != &second.Body.Bytes[0] || r.store.Stats().Bytes < plain+first.Body.Length || first.Body.Length > 500 {
			t.Errorf("%d bytes; the cache went from %d to %d", first.Body.Length, plain, r.store.Stats().Bytes)
		}
	})
}

func TestARequestThatBeganEarlierDoesNotFindAnotherUsersPageFresh(t *testing.T) {
	withRig(t, "true", func(t *testing.T, r *rig) {
		r.header = exchange.Header{{Name: "Cache-Control", Value: "no-cache"}, {Name: "ETag", Value: `"alice"`}}
		early, resp := &exchange.Request{Method: "GET", Target: "/", Start: time.Now()}, new(exchange.Response)
		r.expect(t, time.Second, "miss 1")
		if err := r.Serve(early, resp); err != nil || string(resp.Body.Bytes) != "2" {
			t.Errorf("got %q, %v", resp.Body.Bytes, err)
		}
	})
}

func TestAStalledBodyLeavesTheStaleCopy(t *testing.T) {
	withRig(t, "{ttl: 1s}", func(t *testing.T, r *rig) {
		r.expect(t, 0, "miss 1")
		reader, writer := io.Pipe()
		defer writer.Close()
		r.body = func() exchange.Body { return exchange.Body{Stream: pipeStream{reader}, Length: exchange.Unknown} }
		r.expect(t, time.Second, "stale 1")
		r.body, r.down = nil, true
		r.expect(t, time.Second, "stale 1")
	})
}
