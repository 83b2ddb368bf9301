package cache

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/clock"
)

var (
	// ErrNotFound says that a key has no value. A loader returns it, and Get passes it on.
	ErrNotFound = errors.New("cache: not found")
	// ErrNotShareable is what a loader returns beside values that are for its own caller alone. That caller
	// gets them without an error, nothing is stored, and those who were waiting load their own.
	ErrNotShareable = errors.New("cache: not shareable")
)

// A ReadThrough stands in front of a database. It is safe for concurrent use. All callers get the same
// values, so none may change them.
type ReadThrough[V any] struct {
	config Config[V]
	cache  *Cache[item[V]]
	tier   *Tier[item[V]] // or nil

	life  context.Context
	end   context.CancelFunc
	mu    sync.Mutex // keeps loads from starting while it closes
	loads sync.WaitGroup
}

type item[V any] struct {
	value   V
	absent  bool
	staleAt time.Time
}

// A key's own tag cannot be taken for one of the user's.
const keyTag, userTag = "k", "t"

// NewReadThrough returns an empty cache. It does not fail for a store that is down. Close it when done.
func NewReadThrough[V any](config Config[V]) (*ReadThrough[V], error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	r := &ReadThrough[V]{config: config, cache: New[item[V]](config.Memory)}
	r.life, r.end = context.WithCancel(context.Background())
	r.cache.SetPolicy(config.Policy)
	if config.Store != nil {
		r.tier = NewTier(r.cache, config.tier())
	}
	return r, nil
}

// Close cancels the loads under way and waits for them. It leaves the store open.
func (r *ReadThrough[V]) Close() {
	r.mu.Lock()
	r.end()
	r.mu.Unlock()
	r.loads.Wait()
	if r.tier != nil {
		r.tier.Close()
	}
	r.cache.Close()
}

// Get returns a key's value: from memory, from the store, or else from the loader, which runs once
// however many callers want the key. When ctx ends Get returns, and the load goes on for the others.
func (r *ReadThrough[V]) Get(ctx context.Context, key string) (value V, err error) {
	var found bool
	if e := r.cache.Get(key); e != nil && staleFor(e, clock.Now()) < 0 {
		value, found = e.Value.value, !e.Value.absent
	} else {
		var values map[string]V
		values, err = r.GetMany(ctx, []string{key})
		value, found = values[key]
	}
	if err == nil && !found {
		err = ErrNotFound
	}
	return value, err
}

// GetMany is Get for several keys, of which it loads the missing ones together. Those that have no value
// are left out. With an error, it returns the values that it has.
func (r *ReadThrough[V]) GetMany(ctx context.Context, keys []string) (map[string]V, error) {
	values, now := make(map[string]V, len(keys)), clock.Now()
	var missing, stale []Want[item[V]]
	for _, key := range keys {
		switch e := r.cache.Get(key); {
		case e == nil || staleFor(e, now) >= r.config.StaleWhileRefresh:
			missing = append(missing, r.want(key, e))
		case staleFor(e, now) >= 0 && !r.cache.Flying(key):
			stale = append(stale, r.want(key, e))
			fallthrough
		default:
			e.Value.addTo(values, key)
		}
	}
	if len(stale) > 0 {
		_, _ = r.cache.Fill(stale, r.newLoad(ctx).filling(nil)) // nothing is waited for, so nothing fails
	}
	if len(missing) == 0 {
		return values, nil
	}
	return values, r.fill(ctx, missing, values)
}

func (it *item[V]) addTo(values map[string]V, key string) {
	if !it.absent {
		values[key] = it.value
	}
}

// staleFor is negative while an entry is fresh.
func staleFor[V any](e *Entry[item[V]], now time.Time) time.Duration {
	if at, purged := e.SoftPurged(); purged {
		return max(now.Sub(e.Value.staleAt), now.Sub(at), 0)
	}
	return now.Sub(e.Value.staleAt)
}

func (r *ReadThrough[V]) want(key string, seen *Entry[item[V]]) Want[item[V]] {
	return Want[item[V]]{
		Key: key, Tags: []string{keyTag + key}, Seen: seen,
		Accept: func(e *Entry[item[V]]) bool { return staleFor(e, time.Now()) < 0 },
	}
}

func (r *ReadThrough[V]) fill(ctx context.Context, wants []Want[item[V]], values map[string]V) error {
	l := r.newLoad(ctx)
	results, failure := r.cache.Fill(wants, l.filling(func(done <-chan struct{}) error {
		select {
		case <-done:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}))
	var unshared []string
	for i, result := range results {
		switch key, stale := wants[i].Key, result.Stale; {
		case result.Entry != nil:
			result.Entry.Value.addTo(values, key)
		case result.Err == nil && !result.Led:
			unshared = append(unshared, key)
		case result.Err == nil:
			l.addOwn(values, key)
		case stale != nil && !r.cache.Dropped(stale) && staleFor(stale, time.Now()) < r.config.StaleIfError:
			stale.Value.addTo(values, key)
		default:
			failure = result.Err
		}
	}
	if len(unshared) > 0 && failure == nil {
		own, err := r.config.load(ctx, unshared)
		failure = err
		if err == nil || errors.Is(err, ErrNotShareable) {
			maps.Copy(values, own)
			failure = nil
		}
	}
	return failure
}

func (r *ReadThrough[V]) entry(key string, value V, found bool, began Stamp) *Entry[item[V]] {
	ttl, e := r.config.Negative, &Entry[item[V]]{Tags: []string{keyTag + key}, Began: began}
	if found {
		ttl, e.Size = r.config.TTL, r.config.Size(value)
		for _, tag := range r.config.Tags(key, value) {
			e.Tags = append(e.Tags, userTag+tag)
		}
	}
	staleAt := time.Now().Add(ttl - time.Duration(float64(ttl)*r.config.Jitter*rand.Float64()))
	e.Value = item[V]{value, !found, staleAt}
	e.Until = staleAt.Add(max(r.config.StaleWhileRefresh, r.config.StaleIfError))
	return e
}

// Set stores a value that has just been written to the database, in place of any copy anywhere.
func (r *ReadThrough[V]) Set(key string, value V) {
	e := r.entry(key, value, true, r.purge(Purge{Tags: []string{keyTag + key}}))
	if r.cache.Put(key, e, r.cache.Get(key)) && r.tier != nil && e.Size <= maxShared {
		place := r.tier.locate(key)
		place.shard.write([]parcel[item[V]]{{place: place, entry: e}})
	}
}

// Delete drops some keys. Once it returns, this cache gives no value for them whose load began earlier,
// and nor does the store. The memory of other caches on the store follows within 100 ms.
func (r *ReadThrough[V]) Delete(keys ...string) { r.purge(Purge{Tags: prefixed(keyTag, keys)}) }

// DeleteTags is Delete for the values that have any of some tags. Its cost does not depend on how many they are.
func (r *ReadThrough[V]) DeleteTags(tags ...string) { r.purge(Purge{Tags: prefixed(userTag, tags)}) }

func (r *ReadThrough[V]) purge(p Purge) Stamp {
	stamp := r.cache.purge(p, true)
	if r.tier != nil {
		r.tier.Flush()
	}
	return stamp
}

func prefixed(prefix string, names []string) (all []string) {
	for _, name := range names {
		all = append(all, prefix+name)
	}
	return all
}

// Stats returns a snapshot of the memory, and of the store if there is one.
func (r *ReadThrough[V]) Stats() (memory Stats, store TierStats) {
	if r.tier != nil {
		store = r.tier.Stats()
	}
	return r.cache.Stats(), store
}
