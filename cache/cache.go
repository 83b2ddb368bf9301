// Package cache is a cache that is bounded in bytes, loads each key once however many callers want it,
// can be purged by tag at a cost that does not depend on its size, and can share its entries with other
// processes through Redis or memcached. It knows nothing of HTTP.
//
// Most programs need only [ReadThrough].
//
// That, and weir's gateway, are built on [Cache]. A caller that misses there calls [Cache.Join]. The one
// that is told to lead loads the value, stores it with [Cache.Put] if it may be kept, and ends the
// [Flight] that the others wait on. [Cache.Fill] does so for many keys, and a [Tier] goes between the
// memory and the load.
//
// A purge touches no entry. It raises a fence: each entry remembers when its load began, and is
// checked against the fences raised since then when it is read. So a purge also catches the loads
// that are under way.
package cache

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// An Entry is a value with what the cache must know about it. Its fields do not change once it has
// been put or handed to a flight.
type Entry[V any] struct {
	Value V
	// Tags are the names that a purge can reach the entry by.
	Tags []string
	// Size is the memory that Value holds, in bytes. The cache adds the key, the tags and its own.
	Size int
	// Until is when the entry is of no more use, not even as a stale copy.
	Until time.Time
	// Began is [Cache.Now] from before the value's load began.
	Began Stamp

	put     atomic.Bool
	grown   atomic.Int64
	checked atomic.Uint64 // the last stamp at which the fences were consulted
	purged  atomic.Int64  // zero, gone, or the time of a soft purge in Unix nanoseconds
}

// SoftPurged returns when a soft purge made the entry stale, as of the last time that the cache
// returned or checked it.
func (e *Entry[V]) SoftPurged() (at time.Time, ok bool) {
	if nanos := e.purged.Load(); nanos > 0 {
		return time.Unix(0, nanos), true
	}
	return time.Time{}, false
}

// A Cache holds entries by key. It is safe for concurrent use.
type Cache[V any] struct {
	current   atomic.Pointer[memory[V]]
	fences    fences
	evictions atomic.Uint64

	moving sync.RWMutex // writes share it, so that none is lost while the memory is replaced
	policy Policy
	limit  int64

	mu      sync.Mutex
	flights map[string]*Flight[V]

	purging  sync.Mutex
	sweeper  sync.WaitGroup
	journals map[string]*journal
}

// New returns a cache that holds at most maxBytes, indexes included. Close it when done.
func New[V any](maxBytes int64) *Cache[V] {
	c := &Cache[V]{flights: map[string]*Flight[V]{}, journals: map[string]*journal{}}
	c.fences.init()
	c.current.Store(c.newMemory())
	c.Resize(maxBytes)
	return c
}

// entryOverhead covers an Entry, its node, its slot in the table and its share of the sketch.
const entryOverhead = 256

func weigh[V any](key string, e *Entry[V]) uint32 {
	size := entryOverhead + len(key) + e.Size + int(e.grown.Load())
	for _, tag := range e.Tags {
		size += 24 + len(tag)
	}
	return uint32(min(int64(size), math.MaxUint32))
}

// Resize changes the bound. Entries are evicted only if they no longer fit.
func (c *Cache[V]) Resize(maxBytes int64) {
	forFences := maxBytes / 32
	c.fences.resize(forFences)
	c.moving.Lock()
	defer c.moving.Unlock()
	c.limit = max(maxBytes-forFences, 1)
	c.memory().resize(c.limit)
}

// Close stops the cache's goroutines.
func (c *Cache[V]) Close() {
	c.purging.Lock()
	defer c.purging.Unlock()
	c.sweeper.Wait()
	c.memory().close()
}

// Get returns the entry under key, or nil if there is none or it was purged. It does not keep key.
func (c *Cache[V]) Get(key string) *Entry[V] {
	e := c.memory().get(key)
	if e == nil || c.Dropped(e) {
		return nil
	}
	return e
}

// Put stores e in place of seen, which is what Get returned before the load began. It reports false,
// and stores nothing, if e has been purged already or if another load has filled the key since.
func (c *Cache[V]) Put(key string, e, seen *Entry[V]) (stored bool) {
	if c.Dropped(e) {
		return false
	}
	for {
		held := c.memory().peek(key)
		if held != nil && held != seen && held.Began >= e.Began && !c.Dropped(held) {
			return false
		}
		if c.swap(key, held, e) {
			e.put.Store(true)
			return true
		}
	}
}

// Remove removes e if it is still the entry under key.
func (c *Cache[V]) Remove(key string, e *Entry[V]) { c.swap(key, e, nil) }

// Grow records that the value of the entry under key now holds more bytes.
func (c *Cache[V]) Grow(key string, e *Entry[V], bytes int) {
	e.grown.Add(int64(bytes))
	c.swap(key, e, e)
}

// Stats is a snapshot of a cache. Purged entries count until they are replaced, swept or evicted.
type Stats struct {
	Entries   int
	Bytes     int64
	Evictions uint64
	Purges    uint64
}

// Stats returns a snapshot.
func (c *Cache[V]) Stats() Stats {
	entries, bytes := c.memory().usage()
	return Stats{entries, bytes, c.evictions.Load(), uint64(c.Now())}
}
