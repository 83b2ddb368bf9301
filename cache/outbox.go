package cache

import (
	"context"
	"sync/atomic"
	"time"
)

// An outbox holds what is waiting to be written to a shard, so that no reader waits for that. What it has
// no room for is not written.
type outbox[V any] struct {
	items chan parcel[V]
	bytes atomic.Int64
}

const (
	maxParcels     = 4096
	maxOutboxBytes = 64 << 20
	// A delivery is small enough to end well within the timeout.
	deliveryParcels = 256
	deliveryBytes   = 1 << 20
	// maxShared is the largest entry that goes to a tier.
	maxShared = 4 << 20
)

type parcel[V any] struct {
	place  place[V]
	entry  *Entry[V] // or nil
	leased bool
}

func (p parcel[V]) size() int64 {
	if p.entry == nil {
		return 0
	}
	return int64(p.entry.Size)
}

func (s *shard[V]) post(p parcel[V]) {
	if p.size() > maxShared || s.outbox.bytes.Load() > maxOutboxBytes {
		p.entry = nil
	}
	if p.entry != nil || p.leased {
		select {
		case s.outbox.items <- p:
			s.outbox.bytes.Add(p.size())
		default:
		}
	}
}

// deliver writes whatever has been posted while it was writing the last.
func (s *shard[V]) deliver() {
	for {
		var parcels []parcel[V]
		var size int64
		select {
		case p := <-s.outbox.items:
			parcels = append(parcels, p)
			size = p.size()
		case <-s.life.Done():
			if len(s.outbox.items) == 0 {
				return
			}
		}
		for len(s.outbox.items) > 0 && len(parcels) < deliveryParcels && size < deliveryBytes {
			p := <-s.outbox.items
			parcels = append(parcels, p)
			size += p.size()
		}
		s.write(parcels)
		s.outbox.bytes.Add(-size)
	}
}

// write stores entries, and then frees their leases.
func (s *shard[V]) write(parcels []parcel[V]) {
	if s.isDown() {
		return
	}
	var items []Item
	var leases []string
	epoch, record := s.log.position() // first: the purges up to here are those that Purged will know of
	for _, p := range parcels {
		if p.leased {
			leases = append(leases, p.place.leaseKey())
		}
		if e := p.entry; e != nil && p.place.epoch == epoch && !s.cache.Purged(e) && time.Until(e.Until) > 0 {
			if value, ok := s.encode(e, epoch, record); ok {
				items = append(items, Item{p.place.entryKey(), value, max(time.Until(e.Until), time.Millisecond)})
			}
		}
	}
	_ = s.call(func(ctx context.Context) (err error) { // a failure takes the shard out of use
		if len(items) > 0 {
			err = s.Set(ctx, items)
		}
		if len(leases) > 0 && err == nil {
			err = s.Delete(ctx, leases)
		}
		return err
	})
}
