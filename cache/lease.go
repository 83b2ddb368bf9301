package cache

import (
	"context"
	"time"

	"github.com/weirproxy/weir/internal/pack"
)

// leaseTime is how long other processes wait for one that is loading a key.
const leaseTime = 3 * time.Second

// Lead sees to flights that the caller leads. It lands those that the tier can answer, at once or when
// another process has loaded them. It calls load, perhaps more than once, with the others, which load
// must land sooner or later. What they land with is written to the tier if it has been put.
//
// A nil tier answers nothing.
func (t *Tier[V]) Lead(flights []*Flight[V], load func([]*Flight[V])) {
	if t == nil {
		load(flights)
		return
	}
	for _, f := range flights {
		f.place = t.placeOf(&f.want)
	}
	flights, _ = t.answer(flights, false)
	t.lease(flights)
	// A key is read again once it is leased, since the last holder may have just written it.
	for end, pause := time.Now().Add(leaseTime), 2*time.Millisecond; len(flights) > 0; pause = min(2*pause, 32*time.Millisecond) {
		var ours []*Flight[V]
		ours, flights = t.answer(flights, true)
		if time.Now().After(end) {
			ours = append(ours, flights...)
			flights = nil
		}
		t.misses.Add(uint64(len(ours)))
		if len(ours) > 0 {
			load(ours) // before any waiting, or two processes could wait for each other
		} else if len(flights) > 0 {
			time.Sleep(pause)
		}
	}
}

func placesOf[V any](flights []*Flight[V]) (places []place[V]) {
	for _, f := range flights {
		places = append(places, f.place)
	}
	return places
}

// answer lands the flights that the tier has good entries for. It returns the others, apart from those that
// another process is known to be loading.
func (t *Tier[V]) answer(flights []*Flight[V], withLeases bool) (ours, theirs []*Flight[V]) {
	for i, seen := range t.read(placesOf(flights), withLeases) {
		f, e := flights[i], seen.entry
		if e != nil && f.want.Accept(e) {
			t.hits.Add(1)
			t.cache.Put(f.want.Key, e, f.want.Seen)
			f.Shared = true
			f.Land(e, nil)
			continue
		}
		if e != nil && f.want.Seen == nil && t.cache.Put(f.want.Key, e, nil) { // in case the load fails
			f.want.Seen = e
		}
		if seen.lease != nil && !f.leased && !f.place.shard.overtaken(seen.lease, f.want.Tags) {
			theirs = append(theirs, f)
		} else {
			ours = append(ours, f)
		}
	}
	return ours, theirs
}

// overtaken reports whether a purge may have reached the load that holds a lease, which is then not worth
// waiting for. A lease says at which point of the log it was taken.
func (s *shard[V]) overtaken(lease []byte, tags []string) bool {
	in := pack.Reader{Rest: lease}
	_, good := s.log.began(in.Int(), in.Int(), tags, 0)
	return !good && in.Err() == nil
}

func (t *Tier[V]) lease(flights []*Flight[V]) {
	byShard(placesOf(flights), func(s *shard[V], indexes []int) {
		var lease pack.Writer
		epoch, record := s.log.position()
		lease.Int(epoch)
		lease.Int(record)
		var items []Item
		for _, i := range indexes {
			items = append(items, Item{flights[i].place.leaseKey(), lease, leaseTime})
		}
		_ = s.call(func(ctx context.Context) error { // a failure takes the shard out of use
			added, err := s.Add(ctx, items)
			for n, ok := range added {
				flights[indexes[n]].leased = ok
			}
			return err
		})
	})
}
