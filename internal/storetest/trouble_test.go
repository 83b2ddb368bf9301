package storetest_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/internal/storetest"
)

// It counts the whole process's goroutines and heap, so nothing runs beside it.
func TestCallsToAFrozenServerEndAndDoNotPileUp(t *testing.T) {
	for kind, start := range kinds {
		t.Run(kind, func(t *testing.T) {
			r := start(t)
			idle := runtime.NumGoroutine()
			opened := r.open(t)
			s := opened.Shards()[0]
			awaitService(t, s)
			r.each((*storetest.Server).Freeze)
			heapBefore := heap()

			const callers, rounds, size = 200, 20, 32 << 10 // 128 MB in 4,000 calls
			items := []cache.Item{{Key: "k", Value: make([]byte, size)}}
			var all sync.WaitGroup
			for range callers {
				all.Go(func() {
					for range rounds {
						began := time.Now()
						ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
						err := s.Set(ctx, items)
						cancel()
						if took := time.Since(began); err == nil || took > time.Second {
							t.Errorf("got %v after %v", err, took)
							return
						}
					}
				})
			}
			all.Wait()
			if goroutines, bytes := runtime.NumGoroutine()-idle, heap()-heapBefore; goroutines > 700 || bytes > 32<<20 {
				t.Errorf("%d goroutines and %d bytes have piled up", goroutines, bytes)
			}

			r.each((*storetest.Server).Thaw)
			awaitService(t, s)
			opened.Close()
			storetest.Eventually(t, func() error {
				if left := runtime.NumGoroutine() - idle; left > 0 {
					return fmt.Errorf("%d goroutines outlive the store", left)
				}
				return nil
			})
		})
	}
}

func heap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAFullServerLeavesItemsOutAndGoesOn(t *testing.T) {
	t.Parallel()
	for kind, start := range map[string]func(*testing.T) rig{
		"memcached": func(t *testing.T) rig { return memcachedRig(storetest.StartMemcached(t, "-m", "4", "-M")) },
		"redis": func(t *testing.T) rig {
			r := storetest.StartRedis(t, storetest.Options{Config: []string{"maxmemory 4mb", "maxmemory-policy noeviction"}})
			return redisRig(r.Addr, nil, r)
		},
	} {
		t.Run(kind, func(t *testing.T) {
			s, ctx := start(t).shard(t), t.Context()
			count := cache.Item{Key: "count", Value: []byte("1")}
			items, keys := batch("fill", 100)
			for i := range items {
				items[i].Value = make([]byte, 100<<10)
			}
			must(t, s.Set(ctx, []cache.Item{count}))
			stored, err := s.Add(ctx, items)
			if err != nil || !stored[0] || !slices.Contains(stored, false) {
				t.Fatalf("stored %v, %v", stored, err)
			}
			must(t, s.Set(ctx, items[90:]))
			must(t, holds(ctx, s, true, count, items[0]))
			must(t, s.Delete(ctx, keys[:1]))
		})
	}
}

func TestMemcachedLeavesOutWhatIsTooLarge(t *testing.T) {
	t.Parallel()
	s := kinds["memcached"](t).shard(t)
	items, keys := batch("size", 3)
	must(t, s.Set(t.Context(), items[1:2]))
	items[1].Value = make([]byte, 2<<20)
	must(t, s.Set(t.Context(), items))
	must(t, holds(t.Context(), s, true, items[0], cache.Item{Key: keys[1]}, items[2]))
}
