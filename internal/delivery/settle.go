package delivery

import (
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
)

// A task waits for a retry in memory if the wait is short and not too many do, or if it has a key to keep.
var maxSleeping = Load{10_000, 16 << 20}

const (
	longestSleep = time.Minute
	maxError     = 2 << 10
)

// Settle ends attempts, each with the outcome for its index. It returns the receipts that stand for none that is
// under way; the others take effect. An error means that the source could not store all of that.
func (d *Dispatcher[T]) Settle(receipts []string, outcome func(i int) Outcome) (stale []string, err error) {
	var ended settlement[T]
	d.mu.Lock()
	now := clock.Now()
	waiting := d.ready.Len()
	cautious := d.outage || d.wary
	for i, receipt := range receipts {
		if t := d.leased(receipt, now); t != nil {
			d.settle(t, outcome(i), now, &ended)
		} else {
			stale = append(stale, receipt)
		}
	}
	for _, t := range slices.Backward(ended.untried) {
		if d.outage {
			d.ready.PushBack(t)
		} else {
			d.ready.PushFront(t)
		}
	}
	wake := d.ready.Len() > waiting || d.policy.Concurrency > 0 || cautious
	d.mu.Unlock()
	if wake {
		d.Wake()
	}
	return stale, d.conclude(&ended)
}

// Withdraw sees to it that a task is not begun again. An attempt that is under way keeps its place and its key until
// it ends, and then the task is finished.
func (d *Dispatcher[T]) Withdraw(t *Task[T]) {
	d.mu.Lock()
	defer d.mu.Unlock()
	t.withdrawn = true
	if t.lease == 0 && t.place > 0 {
		d.setAlarm(t, clock.Now())
	}
}

// settle is the fork in a task's life: after an attempt it is finished, given up, or tried again.
func (d *Dispatcher[T]) settle(t *Task[T], o Outcome, now time.Time, ended *settlement[T]) {
	d.endLease(t, o)
	d.noteTrouble(o, now)
	o.Verdict = t.weigh(o.Verdict)
	switch {
	case o.Verdict == Untried:
		t.Attempts--
		d.counts.Delivered--
		d.turn = latest(d.turn, now.Add(o.Wait))
		ended.untried = append(ended.untried, t)
	case o.Verdict == Done || d.policy.AtMostOnce || t.withdrawn:
		ended.finished = append(ended.finished, t)
		return
	case o.Verdict.isOutage():
		t.Attempts--
		t.Due = now.Add(o.Wait)
		d.ready.PushFront(t)
	case o.Verdict == Failed || t.isOutOfAttempts(d.policy.Retry):
		d.doomed = append(d.doomed, t)
		ended.doomed = true
		return
	default:
		if kept := d.retry(t, o, now); !kept {
			ended.postponed = append(ended.postponed, t)
			return
		}
	}
	if d.witness != nil {
		d.witness.Lingers(t, o.Verdict)
	}
}

// noteTrouble slows the attempts that follow, or lets them go on, by what this one says of the target.
func (d *Dispatcher[T]) noteTrouble(o Outcome, now time.Time) {
	if o.Verdict != Untried {
		d.outage = o.Verdict.isOutage()
		d.wary = o.Pause > 0
	}
	if o.Pause > 0 {
		d.turn = latest(d.turn, now.Add(o.Pause))
	}
}

// weigh makes a doubt an ordinary failure once the task has had too many.
func (t *Task[T]) weigh(v Verdict) Verdict {
	if v == Doubted {
		t.doubts++
		if t.doubts > maxDoubts {
			return Again
		}
	}
	return v
}

func (t *Task[T]) isOutOfAttempts(retry config.Retry) bool {
	return retry.Attempts > 0 && t.Attempts-t.Forgiven >= retry.Attempts
}

// retry sets when a task is due again, and reports whether it waits for that in memory. If not, it is for the source.
func (d *Dispatcher[T]) retry(t *Task[T], o Outcome, now time.Time) (kept bool) {
	d.counts.Retried++
	wait := o.Wait
	if o.Verdict == Again {
		wait = max(wait, backoff(d.policy.Retry, t.Attempts-t.Forgiven))
	}
	t.Due = now.Add(wait)
	switch {
	case !d.keeps(t, wait):
		t.Due = d.wakeTime(t)
		return false
	case wait == 0:
		d.lineUp(t)
	default:
		d.sleep(t)
	}
	return true
}

// keeps reports whether a task waits for its retry in memory.
func (d *Dispatcher[T]) keeps(t *Task[T], wait time.Duration) bool {
	switch {
	case t.Key != "":
		return true
	case d.witness != nil:
		return false
	}
	return wait == 0 || wait <= longestSleep && !d.sleeping.Reaches(maxSleeping)
}

func brief(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxError)], ""))
}
