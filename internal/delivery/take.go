package delivery

import (
	"context"
	"sort"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

// An Attempt is a task as it is handed out.
type Attempt[T any] struct {
	Item   T
	Number int
	// Receipt settles this attempt and no other. It is empty if the task counts as done already.
	Receipt string
}

// MaxTaken bounds the bytes of one pull, beyond its first task.
const MaxTaken = 4 << 20

// paceSlack is how far the pace catches up after a late timer.
const paceSlack = 10 * time.Millisecond

// askAgainIn is how soon a [Tenant] is asked again, after it has said that no attempt may begin.
const askAgainIn = 50 * time.Millisecond

// Pull leases up to limit tasks. It returns as soon as it has any, and with none when the wait or ctx ends. It
// takes none for a consumer who has left meanwhile.
func (d *Dispatcher[T]) Pull(ctx context.Context, consumer exchange.Client, limit int, wait time.Duration) []Attempt[T] {
	for end := clock.Now().Add(wait); ; {
		spell, cancel := context.WithTimeout(ctx, min(end.Sub(clock.Now()), lookEvery))
		attempts := d.await(spell, consumer, limit)
		cancel()
		if attempts != nil || !clock.Now().Before(end) || ctx.Err() != nil || d.ctx.Err() != nil || consumer.Gone() {
			return attempts
		}
	}
}

// lookEvery is how soon a pull ends whose consumer has left.
const lookEvery = time.Second

// await takes tasks for a consumer, or with nil for weir itself, whose leases do not run out.
func (d *Dispatcher[T]) await(ctx context.Context, consumer exchange.Client, limit int) []Attempt[T] {
	for d.ctx.Err() == nil {
		attempts, finished := d.take(limit, consumer == nil)
		if len(finished) > 0 {
			_ = d.finish(finished) // nobody is promised anything
		}
		if len(attempts) > 0 {
			d.Wake() // there may be more, for the next who waits
			return attempts
		}
		select {
		case <-d.wake:
			if ctx.Err() == nil && (consumer == nil || !consumer.Gone()) {
				continue
			}
			d.Wake()
		case <-ctx.Done():
		case <-d.ctx.Done():
		}
		break
	}
	return nil
}

func (d *Dispatcher[T]) take(limit int, own bool) (attempts []Attempt[T], finished []*Task[T]) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := clock.Now()
	if d.tenant != nil && !d.tenant.Holds() {
		d.ringAt(now.Add(askAgainIn))
		return nil, nil
	}
	for taken := (Load{}); !taken.Reaches(Load{limit, MaxTaken}) && d.mayBegin(now); {
		t := d.next(now)
		if t == nil {
			break
		}
		taken.Add(1, t.Size)
		t.Attempts++
		d.counts.Delivered++
		d.spendTurn(now)
		if d.witness != nil {
			d.witness.Began(t)
		}
		attempt := Attempt[T]{Item: t.Item, Number: t.Attempts}
		if d.policy.AtMostOnce && !own {
			finished = append(finished, t)
		} else {
			attempt.Receipt = d.lease(t, now, own)
		}
		attempts = append(attempts, attempt)
	}
	return attempts, finished
}

func (d *Dispatcher[T]) mayBegin(now time.Time) bool {
	most := d.policy.Concurrency
	if d.outage || d.wary {
		most = 1
	}
	if d.paused || most > 0 && len(d.leases) >= most {
		return false
	}
	if now.Before(d.turn) {
		d.ringAt(d.turn)
		return false
	}
	return true
}

func (d *Dispatcher[T]) spendTurn(now time.Time) {
	if d.policy.Rate.Amount > 0 {
		interval := time.Duration(min(d.policy.Rate.Interval(), float64(config.Forever)))
		d.turn = latest(d.turn, now.Add(-paceSlack)).Add(interval)
	}
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// next returns the task that is to be tried next, if any can be now.
func (d *Dispatcher[T]) next(now time.Time) *Task[T] {
	for {
		t := d.candidate()
		switch {
		case t == nil:
			return nil
		case t.withdrawn:
			d.release([]*Task[T]{t})
		case d.policy.HasExpired(t.Since, now):
			d.expire(t)
			d.ringAt(now)
		case t.Due.After(now):
			d.sleep(t)
		default:
			return t
		}
	}
}

// lookAhead is how many tasks there are to choose an outage's probe from.
const lookAhead = 5000

// candidate prefers a task that has been here before. In an outage it prefers the newest, since those in front may be
// the outage's cause, and would be all of its probes.
func (d *Dispatcher[T]) candidate() *Task[T] {
	for d.wantsFresh() {
		t := d.fresh()
		if t == nil {
			break
		}
		d.lineUp(t)
	}
	switch {
	case d.ready.Len() == 0:
		return nil
	case d.outage:
		return d.ready.PopBack()
	}
	return d.ready.PopFront()
}

// wantsFresh reports whether the source may have a better candidate than those that are ready.
func (d *Dispatcher[T]) wantsFresh() bool {
	switch {
	case d.ready.Len() == 0:
		return true
	case d.outage:
		return d.ready.Len() < lookAhead
	}
	return d.witness != nil && d.witness.Outranks(d.ready.Front())
}

// lineUp puts a task among those that are ready, behind all that rank with it or before it.
func (d *Dispatcher[T]) lineUp(t *Task[T]) {
	if n := d.ready.Len(); n == 0 || d.ready.Back().Rank <= t.Rank {
		d.ready.PushBack(t)
	} else {
		d.ready.Insert(sort.Search(n, func(i int) bool { return d.ready.At(i).Rank > t.Rank }), t)
	}
}

// fresh returns the source's next task whose key is free, and lines up those before it.
func (d *Dispatcher[T]) fresh() *Task[T] {
	for !d.held.Reaches(maxHeld) {
		t := d.source.Next()
		if t == nil {
			break
		}
		d.held.Add(1, t.Size)
		if t.Key == "" {
			return t
		}
		line, taken := d.lines[t.Key]
		if !taken {
			d.lines[t.Key] = nil
			return t
		}
		d.lines[t.Key] = append(line, t)
	}
	return nil
}
