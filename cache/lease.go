package cache

import (
	"context"
	"slices"
	"time"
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
	for end, pause := time.Now().Add(leaseTime), 2*time.Millisecond; ; {
		// A key is read again once it is leased, since the last holder may have just written it.
		var ours, theirs []*Flight[V]
		for _, f := range t.answer(flights) {
			if f.leased || f.place.shard.isDown() || time.Now().After(end) {
				ours = append(ours, f)
			} else {
				theirs = append(theirs, f)
			}
		}
		if t.misses.Add(uint64(len(ours))); len(ours) > 0 {
			load(ours) // before any waiting, or two processes could wait for each other
		}
		if flights = theirs; len(flights) == 0 {
			return
		}
		if !t.lease(flights) {
			time.Sleep(pause)
			pause = min(2*pause, 32*time.Millisecond)
		}
	}
}

func placesOf[V any](flights []*Flight[V]) (places []place[V]) {
	for _, f := range flights {
		places = append(places, f.place)
	}
	return places
}

// answer lands the flights that the tier has good entries for, and returns the others.
func (t *Tier[V]) answer(flights []*Flight[V]) (others []*Flight[V]) {
	for i, e := range t.read(placesOf(flights)) {
		f := flights[i]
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
		others = append(others, f)
	}
	return others
}

// lease reports whether it has got any.
func (t *Tier[V]) lease(flights []*Flight[V]) bool {
	byShard(placesOf(flights), func(s *shard[V], indexes []int) {
		var items []Item
		for _, i := range indexes {
			items = append(items, Item{flights[i].place.leaseKey(), []byte("1"), leaseTime})
		}
		_ = s.call(func(ctx context.Context) error { // a failure takes the shard out of use
			added, err := s.Add(ctx, items)
			for n, ok := range added {
				flights[indexes[n]].leased = ok
			}
			return err
		})
	})
	return slices.ContainsFunc(flights, func(f *Flight[V]) bool { return f.leased })
}
