package httpcache

import (
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/internal/exchange"
)

// A Tier is a store that nodes share, below the memory.
type Tier = cache.Tier[object]

// NewTier returns one for the store's routes to use. Close it before the store.
func (s *Store) NewTier(store cache.Store, name, prefix string, timeout time.Duration, report func(string, error)) *Tier {
	return cache.NewTier(s.cache, cache.TierConfig[object]{
		Store: store, Name: name, Prefix: prefix, Timeout: timeout, Report: report, Encode: encodeObject, Decode: s.decodeObject,
	})
}

// Marks returns how far the store has come with each shard of its tiers.
func (s *Store) Marks() map[string]cache.Mark { return s.cache.Marks() }

// Resume takes the marks of an earlier process.
func (s *Store) Resume(marks map[string]cache.Mark) { s.cache.Resume(marks) }

// want describes the read's key, which it clones, to the flights and the tier.
func (r *read) want() cache.Want[object] {
	r.key = strings.Clone(r.key)
	w := cache.Want[object]{Key: r.key, Seen: r.entry}
	var held time.Time
	if o := r.stored(); o != nil {
		w.Tags, held = r.entry.Tags, o.born
	} else {
		w.Tags = r.requestTags(r.req)
	}
	s := r.Stage
	w.Accept = func(e *entry) bool {
		if e.Value.note != "" {
			return false
		}
		if e.Value.edition == 0 { // it is from the tier, whose keys hold all that an edition does
			e.Value.edition = s.edition
		}
		return e.Value.born.After(held) && s.staleAt(e).After(time.Now())
	}
	if r.tier != nil {
		sum := sha256.Sum256([]byte(r.sharedPrefix + r.key[len(r.prefix):]))
		w.Name = base64.RawURLEncoding.EncodeToString(sum[:24])
		if r.shard.String() != "" {
			w.Name += "{" + url.PathEscape(r.shard.Expand(r.req)) + "}"
		}
	}
	return w
}

// askTier returns the entry that the flight has landed with, if another node has fetched one. Otherwise
// the flight is the read's to fetch, and the read may have gained a stale copy.
func (r *read) askTier(flight *cache.Flight[object]) *entry {
	if r.tier == nil || flight == nil {
		return nil
	}
	r.tier.Lead([]*cache.Flight[object]{flight}, func([]*cache.Flight[object]) {})
	r.now = time.Now()
	if flight.Shared {
		found, _ := flight.Result()
		return found
	}
	if stale := flight.Seen(); stale != r.entry && r.mismatch(&stale.Value, r.req, r.class) == "" {
		r.entry, r.resp.Cache.Forward = stale, "stale"
	}
	return nil
}

// A delay is [exchange.ErrWouldWait] for keys that a tier may have.
type delay struct {
	tier  *Tier
	wants []cache.Want[object]
}

func (delay) Error() string { return exchange.ErrWouldWait.Error() }
func (delay) Unwrap() error { return exchange.ErrWouldWait }

// Prefetch brings into memory what the tiers have for the reads that have ended with these errors, joined,
// in one round trip to each shard.
func Prefetch(err error) {
	byTier := map[*Tier][]cache.Want[object]{}
	var gather func(error)
	gather = func(err error) {
		switch err := err.(type) { //nolint:errorlint // it walks the whole tree
		case delay:
			byTier[err.tier] = append(byTier[err.tier], err.wants...)
		case interface{ Unwrap() []error }:
			for _, inner := range err.Unwrap() {
				gather(inner)
			}
		}
	}
	gather(err)
	var reads sync.WaitGroup
	for tier, wants := range byTier {
		if tier != nil {
			reads.Go(func() { tier.Prefetch(wants) })
		}
	}
	reads.Wait()
}
