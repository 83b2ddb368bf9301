package cache

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// TierConfig says how a cache uses a [Store].
type TierConfig[V any] struct {
	Store Store
	// Name tells the store from the cache's others, whose shards may have the same names. A tier that takes
	// another's place keeps its name.
	Name string
	// Prefix starts every key. Caches with the same prefix share their entries and their purges.
	Prefix string
	// Timeout is how long a shard has to answer before it is skipped. The default is 100 ms.
	Timeout time.Duration
	// Encode appends a value to b, or reports false if other processes have no use for it.
	Encode func(b []byte, value *V) ([]byte, bool)
	// Decode returns a value and the memory that it holds. It may keep b.
	Decode func(b []byte) (value V, size int, err error)
	// Report, if set, is told when a shard fails, and with a nil error when it is back.
	Report func(shard string, err error)
}

// A Tier is a [Store] below a cache's memory. No call on it fails: a shard that does not answer has no
// entries, until it does again.
//
// The cache's purges are logged on every shard, and other caches' purges reach its memory from there.
type Tier[V any] struct {
	cache  *Cache[V]
	config TierConfig[V]
	prefix string
	shards []*shard[V]

	hits, misses, errors atomic.Uint64

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
}

// NewTier returns a tier once each shard has been tried. Close it before the cache and the store.
func NewTier[V any](c *Cache[V], config TierConfig[V]) *Tier[V] {
	config.Timeout = cmp.Or(config.Timeout, 100*time.Millisecond)
	t := &Tier[V]{cache: c, config: config, prefix: config.Prefix + format + ":"}
	t.life, t.end = context.WithCancel(context.Background())
	var tried sync.WaitGroup
	for _, server := range config.Store.Shards() {
		s := &shard[V]{Shard: server, Tier: t, log: c.journal(config.Name + " " + t.prefix + " " + server.Name())}
		s.log.use(1)
		s.failure.Store(&errDown)
		s.outbox.items = make(chan parcel[V], maxParcels)
		t.shards = append(t.shards, s)
		tried.Add(1)
		t.workers.Go(func() { s.follow(sync.OnceFunc(tried.Done)) })
		t.workers.Go(s.deliver)
	}
	tried.Wait()
	return t
}

// Flush returns once the cache's purges so far are on every shard that answers. The others get them
// before they are used again.
func (t *Tier[V]) Flush() {
	var syncs sync.WaitGroup
	for _, s := range t.shards {
		if !s.isDown() {
			syncs.Go(func() { _ = s.settle(false) }) // a failure takes the shard out of use
		}
	}
	syncs.Wait()
}

// Close writes what is waiting to be written, and stops the tier's goroutines.
func (t *Tier[V]) Close() {
	t.Flush()
	t.end()
	t.workers.Wait()
	for _, s := range t.shards {
		s.failure.Store(&errDown)
		s.log.use(-1)
	}
}

// Answers reports whether the shard with this index is in use.
func (t *Tier[V]) Answers(shard int) bool { return !t.shards[shard].isDown() }

// TierStats is a snapshot of a tier.
type TierStats struct {
	Hits, Misses uint64 // of keys
	Errors       uint64
	Shards       []ShardStats
}

// ShardStats describes one shard.
type ShardStats struct {
	Name string
	Err  error // why it is out of use, or nil
}

// Stats returns a snapshot.
func (t *Tier[V]) Stats() TierStats {
	stats := TierStats{Hits: t.hits.Load(), Misses: t.misses.Load(), Errors: t.errors.Load()}
	for _, s := range t.shards {
		stats.Shards = append(stats.Shards, ShardStats{s.Name(), s.err()})
	}
	return stats
}

// A place is where a tier keeps one entry.
type place[V any] struct {
	shard *shard[V]
	name  string // fit for a key
	epoch int64  // of the shard when the entry was looked for
}

func (p place[V]) entryKey() string { return p.shard.prefix + "e:" + p.name }
func (p place[V]) leaseKey() string { return p.shard.prefix + "l:" + p.name }

// locate keeps a name as it is, if a store can take it. Otherwise it keeps only the name's {hash tag}.
func (t *Tier[V]) locate(name string) place[V] {
	digest := func(s string) string {
		sum := sha256.Sum256([]byte(s))
		return base64.RawURLEncoding.EncodeToString(sum[:24])
	}
	unfit := func(s string, room int) bool {
		return len(s) > room || strings.ContainsFunc(s, func(c rune) bool { return c <= ' ' || c > '~' })
	}
	if unfit(name, 150) || strings.HasPrefix(name, "#") {
		_, after, _ := strings.Cut(name, "{")
		tag, _, closed := strings.Cut(after, "}")
		name = "#" + digest(name)
		if closed && tag != "" {
			if unfit(tag, 100) {
				tag = digest(tag)
			}
			name += "{" + tag + "}"
		}
	}
	p := place[V]{shard: t.shards[t.config.Store.Locate(t.prefix+"e:"+name)], name: name}
	p.epoch, _ = p.shard.log.position()
	return p
}

// byShard calls do for the indexes of the places on each shard that is in use, side by side.
func byShard[V any](places []place[V], do func(s *shard[V], indexes []int)) {
	groups := map[*shard[V]][]int{}
	for i, p := range places {
		if !p.shard.isDown() {
			groups[p.shard] = append(groups[p.shard], i)
		}
	}
	var calls sync.WaitGroup
	left := len(groups)
	for s, indexes := range groups {
		left--
		if left == 0 {
			do(s, indexes)
		} else {
			calls.Go(func() { do(s, indexes) })
		}
	}
	calls.Wait()
}
