package cache

import (
	"cmp"
	"time"

	"github.com/weirproxy/weir/internal/pack"
)

// A sighting is what a place holds.
type sighting[V any] struct {
	entry *Entry[V] // or nil
	lease []byte    // or nil
}

// read looks at some places, in one round trip to each shard. The same trip shows whether there are
// purges to catch up with.
func (t *Tier[V]) read(places []place[V], withLeases bool) []sighting[V] {
	seen, now := make([]sighting[V], len(places)), t.cache.Now()
	byShard(places, func(s *shard[V], indexes []int) {
		var keys []string
		for _, i := range indexes {
			if withLeases { // before the entry, which is written before the lease is freed
				keys = append(keys, places[i].leaseKey())
			}
			keys = append(keys, places[i].entryKey())
		}
		pulse, unmoved := s.pulse()
		values, err := s.get(append(keys, pulse...), withLeases)
		if err != nil || !unmoved(values[len(keys):]) && s.keepUp() != nil {
			return
		}
		for _, i := range indexes {
			if withLeases {
				seen[i].lease, values = values[0], values[1:]
			}
			seen[i].entry, values = s.decode(values[0], now), values[1:]
		}
	})
	return seen
}

// encode returns what to store of an entry that no purge up to this point of the log has reached.
func (t *Tier[V]) encode(e *Entry[V], epoch, record int64) ([]byte, bool) {
	w := make(pack.Writer, 0, 128+e.Size)
	w.Int(epoch)
	w.Int(record)
	w.Time(e.Until)
	w.Strings(e.Tags)
	stored, ok := t.config.Encode(w, &e.Value)
	return pack.Seal(stored), ok
}

// decode returns nil for an entry that is damaged, over or purged.
func (s *shard[V]) decode(stored []byte, now Stamp) *Entry[V] {
	stored, whole := pack.Unseal(stored)
	if !whole {
		return nil
	}
	in := pack.Reader{Rest: stored}
	epoch, record := in.Int(), in.Int()
	e := &Entry[V]{Until: in.Time(), Tags: in.Strings()}
	var known bool
	e.Began, known = s.log.began(epoch, record, e.Tags, now)
	if in.Err() != nil || !known || !e.Until.After(time.Now()) || s.cache.Purged(e) {
		return nil
	}
	var err error
	if e.Value, e.Size, err = s.config.Decode(in.Rest); err != nil {
		return nil
	}
	return e
}

func (t *Tier[V]) placeOf(w *Want[V]) place[V] { return t.locate(cmp.Or(w.Name, w.Key)) }

// Prefetch brings into memory what the tier has for some keys.
func (t *Tier[V]) Prefetch(wants []Want[V]) {
	places := make([]place[V], len(wants))
	for i := range wants {
		places[i] = t.placeOf(&wants[i])
	}
	for i, seen := range t.read(places, false) {
		if w, e := wants[i], seen.entry; e != nil && w.Accept(e) {
			t.hits.Add(1)
			t.cache.Put(w.Key, e, w.Seen)
		}
	}
}
