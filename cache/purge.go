package cache

import "time"

// A Stamp is a point in the order of a cache's purges.
type Stamp uint64

// A Purge names the entries to drop. It is plain data, so that it can come from another node.
type Purge struct {
	// Tags reaches the entries that have any of these tags.
	Tags []string `json:"tags,omitempty"`
	// Prefixes reaches the entries that have a tag that starts with any of these.
	Prefixes []string `json:"prefixes,omitempty"`
	// Soft makes the entries stale and leaves them in the cache.
	Soft bool `json:"soft,omitempty"`
}

// Now returns the stamp for a load that is about to begin.
func (c *Cache[V]) Now() Stamp { return Stamp(c.fences.last.Load()) }

// Purge applies p to every entry whose load has begun, stored yet or not. Its cost depends on p alone,
// unless purges come faster than the background sweep can retire their records: then it waits for that.
//
// The cache's tiers are told in the background; see [Tier.Flush].
func (c *Cache[V]) Purge(p Purge) { c.purge(p, true) }

// PurgeHere is Purge for entries that are in no tier, or for a purge that the tiers have had already.
func (c *Cache[V]) PurgeHere(p Purge) { c.purge(p, false) }

// purge returns the stamp for a load that begins right after it.
func (c *Cache[V]) purge(p Purge, share bool) Stamp {
	c.purging.Lock()
	defer c.purging.Unlock()
	if len(p.Tags)+len(p.Prefixes) == 0 {
		return c.Now()
	}
	if share { // first, so that no entry from a tier can be taken for newer than the purge
		for _, j := range c.journals {
			j.owe(p, c.Now())
		}
	}
	if c.fences.full() {
		c.sweeper.Wait()
		c.fences.rotate()
		c.sweeper.Go(c.sweep)
	}
	c.fences.raise(p, time.Now())
	return c.Now()
}

// Purged reports whether a purge, hard or soft, has reached e.
func (c *Cache[V]) Purged(e *Entry[V]) bool { return c.check(e) != 0 }

// Dropped reports whether a hard purge has reached e.
func (c *Cache[V]) Dropped(e *Entry[V]) bool { return c.check(e) == gone }

// check brings e.purged up to date and returns it. While nothing is purged, that is two loads.
func (c *Cache[V]) check(e *Entry[V]) int64 {
	since := max(uint64(e.Began), e.checked.Load())
	if since == c.fences.last.Load() {
		return e.purged.Load()
	}
	verdict, at := c.fences.judge(e.Tags, Stamp(since))
	if verdict == gone {
		e.purged.Store(gone)
	} else {
		e.purged.CompareAndSwap(0, verdict)
	}
	e.checked.Store(uint64(at)) // after the verdict, so that whoever sees this stamp sees that too
	return e.purged.Load()
}

// sweep checks every entry against the older generation of fences, so that it can be dropped, and frees
// the entries that are purged.
func (c *Cache[V]) sweep() {
	for key, e := range c.memory().all() {
		if c.Dropped(e) {
			c.Remove(key, e)
		}
	}
}
