package cache_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/cache"
)

var policies = []cache.Policy{cache.TinyLFU, cache.LRU, cache.LFU, cache.FIFO}

func eachPolicy(t *testing.T, policies []cache.Policy, bytes int64, test func(*testing.T, cache.Policy, *cache.Cache[string])) {
	for _, p := range policies {
		t.Run(p.String(), func(t *testing.T) {
			c := newCache(t, bytes)
			c.SetPolicy(p)
			test(t, p, c)
		})
	}
}

// A textbook is a policy done the slow way: one list, searched for each victim.
type textbook struct {
	policy           cache.Policy
	items            []*item // the oldest first
	limit            int64
	evictions, since int
}

type item struct {
	key    string
	entry  *entry
	weight int64
	hits   int
}

func (b *textbook) find(key string) *item {
	b.items = slices.DeleteFunc(b.items, func(it *item) bool { return !time.Now().Before(it.entry.Until) })
	if i := slices.IndexFunc(b.items, func(it *item) bool { return it.key == key }); i >= 0 {
		return b.items[i]
	}
	return nil
}

func (b *textbook) remove(it *item) {
	b.items = slices.DeleteFunc(b.items, func(other *item) bool { return other == it })
}

func (b *textbook) renew(it *item) {
	b.remove(it)
	b.items = append(b.items, it)
}

func (b *textbook) weight() (sum int64) {
	for _, it := range b.items {
		sum += it.weight
	}
	return sum
}

func (b *textbook) fit(written *item) {
	for b.weight() > b.limit {
		slices.SortStableFunc(b.items, func(x, y *item) int { return x.hits - y.hits })
		victim := written
		if written == nil || written.weight <= b.limit {
			victim = b.items[slices.IndexFunc(b.items, func(it *item) bool { return it != written })]
		}
		b.remove(victim)
		b.evictions++
		b.since++
		if b.since >= max(4*len(b.items), 64) {
			b.since = 0
			for _, it := range b.items {
				it.hits /= 2
			}
		}
	}
}

func TestPoliciesMatchTheTextbook(t *testing.T) {
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			random, c := rand.New(rand.NewPCG(seed, 0)), newCache(t, 32*500)
			book := &textbook{policy: policies[1+seed%3], limit: 31 * 500}
			c.SetPolicy(book.policy)
			for step := range 3000 {
				key := fmt.Sprintf("%02d", random.IntN(1+random.IntN(60)))
				it := book.find(key)
				switch op := random.IntN(100); {
				case op < 50:
					if got := c.Get(key); it == nil && got != nil || it != nil && got != it.entry {
						t.Fatalf("%v, seed %d, step %d: got %v, want %v", book.policy, seed, step, got, it)
					}
					if it != nil && book.policy != cache.FIFO {
						book.renew(it)
						if book.policy == cache.LFU {
							it.hits = min(it.hits+1, 63)
						}
					}
				case op < 85:
					e := &entry{Size: random.IntN(1000), Until: time.Now().Add(time.Duration(1+random.IntN(100)) * time.Second)}
					if it == nil {
						it = &item{key: key}
						book.renew(it)
					} else if book.policy == cache.LRU {
						book.renew(it)
					}
					c.Put(key, e, it.entry)
					it.entry, it.weight = e, int64(256+len(key)+e.Size)
					book.fit(it)
				case op < 90 && it != nil:
					by := 1 << random.IntN(16)
					c.Grow(key, it.entry, by)
					it.weight += int64(by)
					book.fit(it)
				case op < 93 && it != nil:
					c.Remove(key, it.entry)
					book.remove(it)
				case op == 93:
					units := int64(200 + random.IntN(500))
					c.Resize(32 * units)
					book.limit = 31 * units
					book.fit(nil)
				case op < 97:
					time.Sleep(time.Second)
				default:
					want := cache.Stats{Entries: len(book.items), Bytes: book.weight(), Evictions: uint64(book.evictions)}
					if got := c.Stats(); got != want {
						t.Fatalf("%v, seed %d, step %d: got %+v, want %+v", book.policy, seed, step, got, want)
					}
				}
			}
		})
	}
}

// visit reads some keys through the cache, and returns how many were hits.
func visit(c *cache.Cache[string], prefix string, keys int) (hits int) {
	for i := range keys {
		if key := fmt.Sprint(prefix, i); c.Get(key) != nil {
			hits++
		} else {
			c.Put(key, newEntry(c.Now(), strings.Repeat("v", 700)), nil)
		}
	}
	return hits
}

func TestLFUKeepsFavouritesThroughAScanButNotForEver(t *testing.T) {
	c := newCache(t, 100_000)
	c.SetPolicy(cache.LFU)
	for range 1000 {
		visit(c, "old", 90)
	}
	visit(c, "scan", 1000)
	if visit(c, "old", 90) != 90 {
		t.Error("a scan evicted a favourite")
	}
	for range 30 {
		visit(c, "new", 90)
	}
	if hits := visit(c, "new", 90); hits != 90 {
		t.Errorf("%d of the 90 new favourites are hits", hits)
	}
}

func TestHitsAllocateNothing(t *testing.T) {
	eachPolicy(t, policies, 1<<20, func(t *testing.T, _ cache.Policy, c *cache.Cache[string]) {
		visit(c, "key", 1)
		key := []byte("key0")
		if n := testing.AllocsPerRun(1000, func() { c.Get(string(key)) }); n != 0 || c.Get("key0") == nil {
			t.Errorf("%v allocations", n)
		}
	})
}

func TestEachPolicyIsBoundedAndSwept(t *testing.T) {
	const limit = 4 << 20
	eachPolicy(t, policies, limit, func(t *testing.T, _ cache.Policy, c *cache.Cache[string]) {
		before := heapInUse()
		for i := range 60_000 {
			c.Put(fmt.Sprint(i), newEntry(c.Now(), "", "all"), nil)
		}
		if stats, grown := c.Stats(), heapInUse()-before; grown > limit || stats.Bytes > limit || stats.Evictions == 0 {
			t.Errorf("the heap grew by %d: %+v", grown, stats)
		}
		c.Purge(cache.Purge{Tags: []string{"all"}})
		for i := range 3000 {
			c.Purge(cache.Purge{Tags: []string{fmt.Sprint(i)}})
		}
		if stats := c.Stats(); stats.Entries != 0 || stats.Bytes != 0 {
			t.Errorf("after a sweep: %+v", stats)
		}
	})
}

func TestChangingThePolicyLosesNoWrite(t *testing.T) {
	c := newCache(t, 1<<30)
	var writers sync.WaitGroup
	for w := range 4 {
		writers.Go(func() {
			for i := range 1000 {
				key, e := fmt.Sprint(w, "/", i), newEntry(c.Now(), "")
				c.Put(key, e, nil)
				if c.Get(key) != e {
					t.Errorf("%s is lost", key)
				}
				if i%2 == 0 {
					c.Remove(key, e)
				}
			}
		})
	}
	for i := range 40 {
		c.SetPolicy(policies[i%4])
	}
	writers.Wait()
	for _, p := range policies {
		c.SetPolicy(p)
		if c.Stats().Entries != 2000 {
			t.Errorf("%v: %+v", p, c.Stats())
		}
	}
}

func TestAPolicyIsReadInAnyCase(t *testing.T) {
	for _, want := range policies {
		var got cache.Policy
		if err := got.UnmarshalText([]byte(strings.ToUpper(want.String()))); err != nil || got != want {
			t.Errorf("%v: got %v, %v", want, got, err)
		}
	}
}
