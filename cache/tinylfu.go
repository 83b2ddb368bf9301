package cache

import (
	"iter"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
)

// tinyLFU is the holder of [TinyLFU].
type tinyLFU[V any] struct {
	otter *otter.Cache[string, *Entry[V]]
}

func newTinyLFU[V any](evictions *atomic.Uint64) *tinyLFU[V] {
	return &tinyLFU[V]{otter.Must(&otter.Options[string, *Entry[V]]{
		MaximumWeight: 1,
		Weigher:       weigh[V],
		ExpiryCalculator: otter.ExpiryWritingFunc(func(e otter.Entry[string, *Entry[V]]) time.Duration {
			return max(time.Until(e.Value.Until), 1)
		}),
		OnAtomicDeletion: func(e otter.DeletionEvent[string, *Entry[V]]) {
			if e.Cause == otter.CauseOverflow {
				evictions.Add(1)
			}
		},
		Executor: func(upkeep func()) { upkeep() }, // a goroutine would cost more than the upkeep does
	})}
}

func (m *tinyLFU[V]) get(key string) *Entry[V] {
	e, _ := m.otter.GetIfPresent(key)
	return e
}

func (m *tinyLFU[V]) peek(key string) *Entry[V] {
	held, _ := m.otter.GetEntryQuietly(key)
	return held.Value
}

func (m *tinyLFU[V]) swap(key string, held, e *Entry[V]) (swapped bool) {
	m.otter.Compute(key, func(found *Entry[V], _ bool) (*Entry[V], otter.ComputeOp) {
		switch swapped = found == held; {
		case !swapped:
			return found, otter.CancelOp
		case e == nil:
			return nil, otter.InvalidateOp
		}
		return e, otter.WriteOp
	})
	return swapped
}

func (m *tinyLFU[V]) all() iter.Seq2[string, *Entry[V]] { return m.otter.All() }

func (m *tinyLFU[V]) coldest() iter.Seq2[string, *Entry[V]] {
	return func(yield func(string, *Entry[V]) bool) {
		m.otter.Coldest()(func(e otter.Entry[string, *Entry[V]]) bool { return yield(e.Key, e.Value) })
	}
}

func (m *tinyLFU[V]) resize(limit int64) { m.otter.SetMaximum(uint64(limit)) }

func (m *tinyLFU[V]) usage() (entries int, weight int64) {
	m.otter.CleanUp()
	return m.otter.EstimatedSize(), int64(m.otter.WeightedSize())
}

func (m *tinyLFU[V]) close() { m.otter.StopAllGoroutines() }
