package cache_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirproxy/weir/cache"
)

type entry = cache.Entry[string]

func newCache(t *testing.T, bytes int64) *cache.Cache[string] {
	c := cache.New[string](bytes)
	t.Cleanup(c.Close)
	return c
}

func newEntry(began cache.Stamp, value string, tags ...string) *entry {
	return &entry{Value: value, Tags: tags, Size: len(value), Until: time.Now().Add(time.Hour), Began: began}
}

// The model visits every entry on every purge, which is what the cache must not need to do.
func TestPurgesMatchAModel(t *testing.T) {
	type state struct {
		key        string
		entry      *entry
		hard, soft bool
	}
	for seed := range uint64(20) {
		random, c := rand.New(rand.NewPCG(seed, 0)), newCache(t, 1<<30)
		name := func() string { return fmt.Sprintf("%o", random.IntN(200)) }
		var loading, stored []*state
		for step := range 1000 {
			switch random.IntN(4) {
			case 0:
				loading = append(loading, &state{key: fmt.Sprint(step), entry: newEntry(c.Now(), "", name(), name())})
			case 1:
				if len(loading) > 3 {
					s := loading[0]
					if c.Put(s.key, s.entry, nil) == s.hard {
						t.Fatalf("seed %d: Put of an entry with hard=%v", seed, s.hard)
					}
					loading, stored = loading[1:], append(stored, s)
				}
			case 2:
				p := cache.Purge{Tags: []string{name()}, Prefixes: []string{name()}[:random.IntN(2)], Soft: random.IntN(2) == 0}
				c.Purge(p)
				for _, s := range slices.Concat(loading, stored) {
					for _, tag := range s.entry.Tags {
						if tag == p.Tags[0] || len(p.Prefixes) > 0 && strings.HasPrefix(tag, p.Prefixes[0]) {
							s.hard, s.soft = s.hard || !p.Soft, s.soft || p.Soft
						}
					}
				}
			case 3:
				for _, s := range stored[random.IntN(len(stored)+1):] {
					got := c.Get(s.key)
					if _, soft := s.entry.SoftPurged(); (got == nil) != s.hard || got != nil && soft != s.soft {
						t.Fatalf("seed %d: got %v, soft=%v for %+v", seed, got, soft, s)
					}
				}
			}
		}
	}
}

func TestPurgesOutliveTheirRecordsAndSpareTheRest(t *testing.T) {
	c := newCache(t, 1<<20)
	c.Put("purged", newEntry(c.Now(), "", "doomed"), nil)
	c.Put("spared", newEntry(c.Now(), "", "other"), nil)
	slow := newEntry(c.Now(), "", "doomed")
	c.Purge(cache.Purge{Tags: []string{"doomed"}})
	for i := range 10_000 {
		c.Purge(cache.Purge{Tags: []string{fmt.Sprint(i)}})
	}
	if c.Get("purged") != nil || c.Put("slow", slow, nil) {
		t.Error("a purge was forgotten")
	}
	if c.Get("spared") == nil || c.Stats().Entries != 1 {
		t.Errorf("the cache should hold the one entry that no purge named: %+v", c.Stats())
	}
}

func TestAKeyIsLoadedOnce(t *testing.T) {
	c := newCache(t, 1<<20)
	var loads atomic.Int32
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for i := range 300 {
				for key := fmt.Sprint(i); c.Get(key) == nil; {
					if flight, leader := c.Join(key, nil, nil); leader {
						loads.Add(1)
						runtime.Gosched()
						e := newEntry(flight.Began, key)
						c.Put(key, e, nil)
						flight.Land(e, nil)
					} else if flight != nil {
						if e, err := flight.Result(); err != nil || e.Value != key {
							t.Errorf("waiting for %s gave %v, %v", key, e, err)
						}
					}
				}
			}
		})
	}
	callers.Wait()
	if loads.Load() != 300 {
		t.Errorf("300 keys took %d loads", loads.Load())
	}
}

func TestAFlightIsNotJoinedOncePurged(t *testing.T) {
	c := newCache(t, 1<<20)
	first, _ := c.Join("key", nil, []string{"tag"})
	c.Purge(cache.Purge{Tags: []string{"another"}})
	if same, leader := c.Join("key", nil, nil); same != first || leader {
		t.Error("an unrelated purge split the flight")
	}
	c.Purge(cache.Purge{Tags: []string{"tag"}, Soft: true})
	second, leader := c.Join("key", nil, []string{"tag"})
	if !leader {
		t.Fatal("joined a purged flight")
	}
	c.Put("key", newEntry(second.Began, "new", "tag"), nil)
	c.Put("key", newEntry(first.Began, "old", "tag"), nil)
	first.Land(nil, nil)
	if c.Get("key").Value != "new" || !c.Flying("key") {
		t.Error("the older flight displaced the newer")
	}
}

func heapInUse() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryIsBoundedWithItsIndexes(t *testing.T) {
	const limit = 8 << 20
	before, c := heapInUse(), newCache(t, limit)
	for i := range 100_000 {
		key := fmt.Sprint("key", i)
		c.Put(key, newEntry(c.Now(), strings.Repeat("v", 16), key+"a", key+"b"), nil)
		c.Purge(cache.Purge{Tags: []string{key + "c"}})
	}
	if stats, grown := c.Stats(), heapInUse()-before; grown > limit || stats.Bytes > limit || stats.Evictions == 0 {
		t.Errorf("the heap grew by %d: %+v", grown, stats)
	}
}

func BenchmarkPurge(b *testing.B) {
	for _, entries := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint(entries, "entries"), func(b *testing.B) {
			c := cache.New[string](1 << 30)
			defer c.Close()
			for i := range entries {
				c.Put(fmt.Sprint(i), newEntry(c.Now(), "", "all", fmt.Sprint("/", i)), nil)
			}
			for purge := (cache.Purge{Tags: []string{"all"}, Prefixes: []string{"/"}}); b.Loop(); {
				c.Purge(purge)
			}
		})
	}
}
