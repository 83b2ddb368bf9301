package client

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// slowestBeat is how soon a handler learns that its job is cancelled.
const slowestBeat = time.Second

// leases are those of all attempts that a consumer holds, from the pull until weir knows how they have ended.
type leases struct {
	source  source
	changed chan struct{}

	mu       sync.Mutex
	held     map[*attempt]struct{}
	lease    time.Duration // as the last pull has given it
	receipts bool
}

func newLeases(s source) *leases {
	return &leases{source: s, changed: make(chan struct{}, 1), held: map[*attempt]struct{}{}}
}

// add gives attempts their contexts.
func (l *leases) add(parent context.Context, attempts []*attempt, lease time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if lease != l.lease {
		l.lease = lease
		nudge(l.changed)
	}
	expires := time.Now().Add(lease)
	for _, a := range attempts {
		a.ctx, a.cancel = context.WithCancelCause(parent)
		a.expires = expires
		l.held[a] = struct{}{}
		l.receipts = a.receipt != ""
	}
}

func (l *leases) remove(attempts []*attempt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range attempts {
		delete(l.held, a)
	}
}

func (l *leases) haveReceipts() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.receipts
}

func (l *leases) cancelAll(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for a := range l.held {
		a.cancel(cause)
	}
}

// keep extends the leases until ctx ends, so often that one beat may fail.
func (l *leases) keep(ctx context.Context) {
	for ctx.Err() == nil {
		attempts, lease := l.snapshot()
		for some := range slices.Chunk(attempts, maxSettled) {
			l.extend(ctx, some, lease)
		}
		beat := slowestBeat
		if lease > 0 {
			beat = min(beat, lease/4)
		}
		select {
		case <-time.After(beat):
		case <-l.changed:
		case <-ctx.Done():
		}
	}
}

// snapshot returns the attempts that have leases, the first to expire first.
func (l *leases) snapshot() (attempts []*attempt, lease time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for a := range l.held {
		if a.receipt != "" {
			attempts = append(attempts, a)
		}
	}
	slices.SortFunc(attempts, func(a, b *attempt) int { return a.expires.Compare(b.expires) })
	return attempts, l.lease
}

// extend ends the attempts that weir says are over, and those whose leases run out while it does not answer.
func (l *leases) extend(ctx context.Context, attempts []*attempt, lease time.Duration) {
	// A lease that seems to have run out may not have, if this process was held up, so weir always has a moment.
	sent := time.Now()
	ctx, cancel := context.WithTimeout(ctx, max(attempts[0].expires.Sub(sent), slowestBeat))
	defer cancel()
	over, err := l.source.extend(ctx, JobExtension{Extension: Extension{receiptsOf(attempts), durationOf(lease)}})
	now := time.Now()
	for _, a := range attempts {
		cause := over[a.receipt]
		switch {
		case err == nil && cause == nil:
			a.expires = sent.Add(lease)
			continue
		case err != nil && now.Before(a.expires):
			continue
		case err != nil:
			cause = ErrLeaseLost
		}
		a.cancel(a.explain(cause))
		l.remove([]*attempt{a})
	}
}

// explain tells a timeout from other ways to lose a lease. weir's clock for it starts a little before the consumer's.
func (a *attempt) explain(cause error) error {
	if errors.Is(cause, ErrLeaseLost) && !a.deadline.IsZero() && time.Until(a.deadline) < horizon {
		return context.DeadlineExceeded
	}
	return cause
}

func receiptsOf(attempts []*attempt) Receipts {
	receipts := make([]string, len(attempts))
	for i, a := range attempts {
		receipts[i] = a.receipt
	}
	return Receipts{receipts}
}
