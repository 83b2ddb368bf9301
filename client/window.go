package client

import (
	"context"
	"sync/atomic"
	"time"
)

// horizon is about how much work a consumer pulls ahead.
const horizon = 100 * time.Millisecond

// A window says how much a consumer may pull. Quick handlers need large pulls, while what waits behind slow ones is
// kept from other consumers and uses up its timeout. So it looks ahead by what has just been done quickly.
type window struct {
	handlers, maxAhead int
	held, quick        atomic.Int64 // not yet finished; finished quickly in this period
	freed              chan struct{}

	began  time.Time // this period
	before int       // quick, in the last one
}

func newWindow(handlers, maxAhead int) *window {
	return &window{handlers: handlers, maxAhead: maxAhead, freed: make(chan struct{}, 1), began: time.Now()}
}

// await returns how many to pull, or 0 when ctx has ended.
func (w *window) await(ctx context.Context) int {
	for ctx.Err() == nil {
		ahead := w.ahead()
		if room := w.handlers + ahead - int(w.held.Load()); room > ahead/2 {
			return min(room, MaxBatch)
		}
		select {
		case <-w.freed:
		case <-ctx.Done():
		}
	}
	return 0
}

func (w *window) ahead() int {
	if period := time.Since(w.began); period >= horizon {
		w.began, w.before = time.Now(), int(w.quick.Swap(0)*int64(horizon)/int64(period))
	}
	return min(max(w.before, int(w.quick.Load())), w.maxAhead)
}

func (w *window) add(n int) { w.held.Add(int64(n)) }

func (w *window) done(took time.Duration) {
	if took < horizon {
		w.quick.Add(1)
	}
	w.held.Add(-1)
	nudge(w.freed)
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
