package delivery

import (
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/clock"
)

// sweepEvery is how often the tasks that wait are looked through for expired ones.
const sweepEvery = 250 * time.Millisecond

// keepTime ends leases and waits.
func (d *Dispatcher[T]) keepTime() {
	defer close(d.done)
	for {
		select {
		case <-d.ctx.Done():
			return
		case <-d.timer.C:
			ended := d.ring(clock.Now())
			d.Wake()
			_ = d.conclude(ended) // it finishes only what nobody is promised
		}
	}
}

func (d *Dispatcher[T]) ring(now time.Time) *settlement[T] {
	d.mu.Lock()
	defer d.mu.Unlock()
	ended := &settlement[T]{}
	d.timerAt = time.Time{}
	for t := d.alarms.rung(now); t != nil; t = d.alarms.rung(now) {
		if t.lease != 0 { // the lease has run out, which stands in for the backoff
			d.settle(t, Outcome{Verdict: Requeued, Error: t.lapse()}, now, ended)
		} else {
			d.sleeping.Add(-1, t.Size)
			d.lineUp(t)
		}
	}
	if len(d.alarms) > 0 {
		d.ringAt(d.alarms[0].alarm)
	}
	if d.policy.Expires > 0 {
		d.sweep(now)
		d.ringAt(d.swept.Add(sweepEvery))
	}
	ended.doomed = len(d.doomed) > 0
	return ended
}

func (d *Dispatcher[T]) expire(t *Task[T]) {
	t.Error = d.policy.ExpiryError(t.Error)
	d.doomed = append(d.doomed, t)
}

// sweep dooms the expired tasks that nobody has come for.
func (d *Dispatcher[T]) sweep(now time.Time) {
	if now.Sub(d.swept) < sweepEvery {
		return
	}
	d.swept = now
	doom := func(t *Task[T]) bool {
		expired := d.policy.HasExpired(t.Since, now)
		if expired {
			d.expire(t)
		}
		return expired
	}
	for range d.ready.Len() {
		if t := d.ready.PopFront(); !doom(t) {
			d.ready.PushBack(t)
		}
	}
	for key, line := range d.lines {
		doomed := len(d.doomed)
		d.lines[key] = slices.DeleteFunc(line, doom)
		for _, t := range d.doomed[doomed:] {
			t.Key = "" // it only waited in line, so its end must not free the key
		}
	}
}

func (d *Dispatcher[T]) sleep(t *Task[T]) {
	d.sleeping.Add(1, t.Size)
	d.setAlarm(t, d.wakeTime(t))
}

// wakeTime returns when a task is due, or expires if that is sooner.
func (d *Dispatcher[T]) wakeTime(t *Task[T]) time.Time {
	if d.policy.HasExpired(t.Since, t.Due) {
		return t.Since.Add(d.policy.Expires)
	}
	return t.Due
}

func (d *Dispatcher[T]) setAlarm(t *Task[T], at time.Time) {
	d.alarms.set(t, at)
	d.ringAt(at)
}

// ringAt has keepTime look again at this time or before.
func (d *Dispatcher[T]) ringAt(at time.Time) {
	if d.timerAt.IsZero() || at.Before(d.timerAt) {
		d.timerAt = at
		d.timer.Reset(at.Sub(clock.Now()))
	}
}
