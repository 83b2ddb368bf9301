package stream

import (
	"context"
	"sync"
	"time"
)

// A Term is a time for which something holds, as long as it is extended. It may lapse and hold again, until it is ended.
type Term struct {
	// Lasts is done when the term has been ended.
	Lasts context.Context
	End   context.CancelCauseFunc
	why   error // it has lapsed

	mu    sync.Mutex
	until time.Time
	held  context.Context
	lapse context.CancelCauseFunc
	timer *time.Timer
}

// NewTerm returns a term that does not hold yet. The error is the cause of each lapse.
func NewTerm(ctx context.Context, lapsed error) *Term {
	t := &Term{why: lapsed}
	t.Lasts, t.End = context.WithCancelCause(ctx)
	t.held, t.lapse = context.WithCancelCause(t.Lasts)
	return t
}

// Extend makes the term hold up to a time.
func (t *Term) Extend(until time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.held.Err() != nil {
		t.held, t.lapse = context.WithCancelCause(t.Lasts)
	}
	t.until = until
	if t.timer == nil {
		t.timer = time.AfterFunc(time.Until(until), func() { t.Held() })
	} else {
		t.timer.Reset(time.Until(until))
	}
}

// Held returns a context that is done when the term next lapses. It asks the clock, since a process that has been
// paused goes on before its timers ring.
func (t *Term) Held() context.Context {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Until(t.until) <= 0 {
		t.lapse(t.why)
	}
	return t.held
}

// Holds reports whether the term holds now.
func (t *Term) Holds() bool { return t.Held().Err() == nil }
