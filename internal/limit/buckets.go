// Package limit counts what each key has used, in bounded memory. A key is a hash other than zero,
// whose seed clients do not know.
package limit

import (
	"sync"
	"time"
)

// A Pace is a token bucket's settings.
type Pace struct {
	Interval float64 // nanoseconds for each token
	Burst    int64
}

const longest = float64(50 * 365 * 24 * time.Hour)

// Cost returns the time in which some tokens refill.
func (p Pace) Cost(tokens int64) time.Duration {
	return time.Duration(min(float64(tokens)*p.Interval, longest))
}

// Buckets holds a token bucket for each key, as the one time at which it will be full again (GCRA). A
// full bucket needs no memory. The table grows to a million keys in 16 MB, and then forgets those
// that owe the least.
type Buckets struct {
	epoch  time.Time
	shards [shards]struct {
		sync.Mutex
		table
	}
}

const (
	shards  = 64
	ways    = 8
	maxSets = 1 << 20 / shards / ways
)

type bucket struct {
	key    uint64
	fullAt time.Duration
}

// A table gives each key one set of slots to live in.
type table [][ways]bucket

// NewBuckets returns buckets that are all full.
func NewBuckets() *Buckets { return &Buckets{epoch: time.Now()} }

// Take takes tokens from a key's bucket, and returns how long to wait until they are due. If that is
// longer than patience, it takes none.
func (b *Buckets) Take(key uint64, pace Pace, tokens int64, patience time.Duration) (wait time.Duration, ok bool) {
	shard := &b.shards[key%shards]
	shard.Lock()
	defer shard.Unlock()
	now := time.Since(b.epoch)
	slot := shard.find(key)
	if slot == nil {
		slot = shard.vacate(key, pace, now)
		*slot = bucket{key: key}
	}
	fullAt := max(slot.fullAt, now) + pace.Cost(tokens)
	if wait = max(fullAt-now-pace.Cost(pace.Burst), 0); wait > patience {
		return wait, false
	}
	slot.fullAt = fullAt
	return wait, true
}

// Refund returns tokens that were taken and not used.
func (b *Buckets) Refund(key uint64, pace Pace, tokens int64) {
	shard := &b.shards[key%shards]
	shard.Lock()
	defer shard.Unlock()
	if slot := shard.find(key); slot != nil {
		slot.fullAt -= pace.Cost(tokens)
	}
}

func (t table) setOf(key uint64) []bucket {
	if len(t) == 0 {
		return nil
	}
	return t[key/shards&uint64(len(t)-1)][:]
}

func (t table) find(key uint64) *bucket {
	set := t.setOf(key)
	for i := range set {
		if set[i].key == key {
			return &set[i]
		}
	}
	return nil
}

// vacate returns the slot for a new key.
func (t *table) vacate(key uint64, pace Pace, now time.Duration) *bucket {
	for {
		slot := cheapest(t.setOf(key), max(pace.Cost(1), 1), now)
		if slot != nil && slot.fullAt <= now || len(*t) == maxSets {
			return slot
		}
		t.double(now)
	}
}

// cheapest returns the bucket that lacks the fewest tokens, and of equals the one used last. So a flood
// of new keys displaces only itself, even where one token is the whole burst.
func cheapest(set []bucket, interval, now time.Duration) (best *bucket) {
	var least time.Duration
	for i := range set {
		b := &set[i]
		if b.fullAt <= now {
			return b
		}
		if lacks := (b.fullAt - now - 1) / interval; best == nil || lacks < least || lacks == least && b.fullAt > best.fullAt {
			best, least = b, lacks
		}
	}
	return best
}

func (t *table) double(now time.Duration) {
	old := *t
	*t = make(table, max(2*len(old), 1))
	for i := range old {
		for way, b := range old[i] {
			if b.fullAt > now {
				t.setOf(b.key)[way] = b // a new set is fed by one old set alone
			}
		}
	}
}
