package storetest_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/cache/redis"
	"github.com/weirproxy/weir/internal/storetest"
)

func TestEveryKindOfStore(t *testing.T) {
	t.Parallel()
	for kind, start := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			r := start(t)
			s := r.shard(t)
			t.Run("values come back in the order asked", func(t *testing.T) { testValues(t, s) })
			t.Run("large batches", func(t *testing.T) { testLargeBatches(t, s) })
			t.Run("one Add wins", func(t *testing.T) { testAdd(t, s) })
			t.Run("items expire, and not early", func(t *testing.T) { testExpiry(t, s) })
			if buckets, ok := r.open(t).(*redis.Store); ok {
				take(t, buckets, "bucket", time.Hour, time.Hour, 0, 0, true)
				take(t, buckets, "bucket", time.Hour, time.Hour, 0, time.Hour, false)
			}
			t.Run("Close ends calls", func(t *testing.T) { testClose(t, r) })
			t.Run("servers come and go", func(t *testing.T) { testRestart(t, r) })
			if name := s.Name(); name == "" || strings.Contains(name, "s3cret") || name != r.shard(t).Name() {
				t.Errorf("the shard's name is %q", name)
			}
		})
	}
}

func testValues(t *testing.T, s cache.Shard) {
	ctx := t.Context()
	items, keys := batch("values", 20)
	items = append(items, cache.Item{Key: strings.Repeat("~", 250), Value: []byte("x")})
	must(t, s.Set(ctx, items))
	asked := []cache.Item{items[7], {Key: "absent"}, items[20], items[7], items[0], {Key: "missing"}}
	must(t, holds(ctx, s, true, asked...))
	storetest.Eventually(t, func() error { return holds(ctx, s, false, asked...) })

	must(t, s.Delete(ctx, append(keys[1:], "absent")))
	must(t, holds(ctx, s, true, items[0], cache.Item{Key: keys[1]}, cache.Item{Key: keys[19]}))

	_, err := s.Add(ctx, nil)
	must(t, errors.Join(err, s.Set(ctx, nil), s.Delete(ctx, nil), holds(ctx, s, false)))
}

func testLargeBatches(t *testing.T, s cache.Shard) {
	items, keys := batch("large", 20_000)
	items[5].Value = bytes.Repeat([]byte("large"), 150_000)
	must(t, s.Set(t.Context(), items))
	must(t, holds(t.Context(), s, true, items...))
	must(t, s.Delete(t.Context(), keys))
}

func testAdd(t *testing.T, s cache.Shard) {
	items, _ := batch("add", 10)
	taken := cache.Item{Key: items[3].Key, Value: []byte("first")}
	must(t, s.Set(t.Context(), []cache.Item{taken}))
	var wins [10]atomic.Int32
	var callers sync.WaitGroup
	for range 100 {
		callers.Go(func() {
			stored, err := s.Add(t.Context(), items)
			if err != nil {
				t.Error(err)
			}
			for i := range stored {
				if stored[i] {
					wins[i].Add(1)
				}
			}
		})
	}
	callers.Wait()
	for i := range wins {
		if n := wins[i].Load(); n > 1 || (n == 0) != (i == 3) {
			t.Errorf("%s was added %d times", items[i].Key, n)
		}
	}
	must(t, holds(t.Context(), s, true, taken, items[4]))
}

func testExpiry(t *testing.T, s cache.Shard) {
	items, keys := batch("expiry", 5)
	for i, ttl := range []time.Duration{time.Nanosecond, 300 * time.Millisecond, 0, 31 * 24 * time.Hour, 50 * 365 * 24 * time.Hour} {
		items[i].TTL = ttl
	}
	began := time.Now()
	must(t, s.Set(t.Context(), items))
	storetest.Eventually(t, func() error { return holds(t.Context(), s, true, cache.Item{Key: keys[0]}, cache.Item{Key: keys[1]}) })
	if kept := time.Since(began); kept < items[1].TTL {
		t.Errorf("kept for only %v", kept)
	}
	must(t, holds(t.Context(), s, true, items[2:]...))
}

func testClose(t *testing.T, r rig) {
	connected := r.open(t)
	awaitService(t, connected.Shards()[0])
	r.each((*storetest.Server).Freeze)
	defer r.each((*storetest.Server).Thaw)
	began := time.Now()
	for _, opened := range []store{connected, r.open(t)} {
		s, failed := opened.Shards()[0], make(chan error, 1)
		go func() { failed <- s.Delete(context.Background(), []string{"k"}) }()
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		err := holds(ctx, s, false, cache.Item{Key: "k"})
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a frozen server gives %v", err)
		}
		opened.Close()
		if <-failed == nil || s.Delete(t.Context(), []string{"k"}) == nil {
			t.Error("a closed store takes calls")
		}
	}
	if took := time.Since(began); took > 1500*time.Millisecond {
		t.Errorf("opening and closing took %v", took)
	}
}

func testRestart(t *testing.T, r rig) {
	before := r.shard(t)
	awaitService(t, before)
	r.each((*storetest.Server).Kill)
	shards := []cache.Shard{before, r.shard(t)}
	for _, s := range slices.Repeat(shards, 2) {
		if err := holds(t.Context(), s, false, cache.Item{Key: "k"}); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("a dead server gives %v", err)
		}
	}
	r.each((*storetest.Server).Restart)
	for _, s := range shards {
		awaitService(t, s)
	}
}
