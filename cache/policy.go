package cache

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// A Policy chooses what a full cache evicts.
type Policy uint8

// The policies. Hits take no lock under TinyLFU, and share one under the others.
const (
	TinyLFU Policy = iota // weighs how often and how lately a key was wanted, and withstands scans
	LRU                   // the entry that was used longest ago
	LFU                   // the entry with the fewest hits, of which old ones count for less
	FIFO                  // the entry that was stored first
)

var policyNames = []string{TinyLFU: "tinylfu", LRU: "lru", LFU: "lfu", FIFO: "fifo"}

func (p Policy) String() string { return policyNames[p] }

// UnmarshalText reads a policy's name, in any letter case.
func (p *Policy) UnmarshalText(text []byte) error {
	i := slices.Index(policyNames, strings.ToLower(string(text)))
	if i < 0 {
		return fmt.Errorf("%q is not a policy; the choices are %s", text, strings.Join(policyNames, ", "))
	}
	*p = Policy(i)
	return nil
}

// A holder holds entries up to a weight. It is safe for concurrent use, and hides those past their Until.
type holder[V any] interface {
	// peek does not count as a use.
	peek(key string) *Entry[V]
	// swap puts e in place of held, if that is what key has. Nil stands for no entry. An entry that
	// replaces itself is weighed again.
	swap(key string, held, e *Entry[V]) bool
	// all allows swaps while it runs. coldest does not, and starts with the next to be evicted.
	all() iter.Seq2[string, *Entry[V]]
	coldest() iter.Seq2[string, *Entry[V]]
	resize(limit int64)
	usage() (entries int, weight int64)
	close()
}

// A memory is the holder of one policy.
type memory[V any] struct{ holder[V] }

// get counts as a use. It goes round the interface, which would move a key on its caller's stack to the heap.
func (m *memory[V]) get(key string) *Entry[V] {
	if t, ok := m.holder.(*tinyLFU[V]); ok {
		return t.get(key)
	}
	return m.holder.(*queues[V]).get(key)
}

func (c *Cache[V]) memory() *memory[V] { return c.current.Load() }

func (c *Cache[V]) newMemory() *memory[V] {
	var m memory[V]
	if c.policy == TinyLFU {
		m.holder = newTinyLFU[V](&c.evictions)
	} else {
		m.holder = newQueues[V](c.policy, &c.evictions)
	}
	m.resize(c.limit)
	return &m
}

func (c *Cache[V]) swap(key string, held, e *Entry[V]) bool {
	c.moving.RLock()
	defer c.moving.RUnlock()
	return c.memory().swap(key, held, e)
}

// SetPolicy changes the policy, which is [TinyLFU] at first. The entries and their order are kept, but not
// their counts of hits. While they move, reads go on and writes wait.
func (c *Cache[V]) SetPolicy(p Policy) {
	c.moving.Lock()
	defer c.moving.Unlock()
	if p == c.policy {
		return
	}
	c.policy = p
	from, to := c.memory(), c.newMemory()
	for key, e := range from.coldest() {
		to.swap(key, nil, e)
	}
	c.current.Store(to)
	from.close()
}
