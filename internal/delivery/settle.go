package delivery

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/clock"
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

// Extend makes leases last from now for this long, or with zero for the policy's time.
func (d *Dispatcher[T]) Extend(receipts []string, lease time.Duration) (stale []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if lease == 0 {
		lease = d.policy.Lease
	}
	now := clock.Now()
	for _, receipt := range receipts {
		if t := d.leased(receipt, now); t != nil {
			d.leaseUntil(t, now.Add(lease))
		} else {
			stale = append(stale, receipt)
		}
	}
	return stale
}

// Leased shows the item of each receipt that is not stale. The visitor must not call the dispatcher.
func (d *Dispatcher[T]) Leased(receipts []string, visit func(receipt string, item T)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := clock.Now()
	for _, receipt := range receipts {
		if t := d.leased(receipt, now); t != nil {
			visit(receipt, t.Item)
		}
	}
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

func (d *Dispatcher[T]) leased(receipt string, now time.Time) *Task[T] {
	number, ours := strings.CutPrefix(receipt, d.epoch)
	lease, _ := strconv.ParseUint(number, 10, 64) // no lease is zero
	if t := d.leases[lease]; ours && t != nil && number[0] != '0' && (t.place == 0 || now.Before(t.alarm)) {
		return t
	}
	return nil
}

// A settlement is what remains to be done for some ended attempts, without the lock.
type settlement[T any] struct {
	finished, postponed, untried []*Task[T]
	doomed                       bool
}

// settle is the fork in a task's life.
func (d *Dispatcher[T]) settle(t *Task[T], o Outcome, now time.Time, ended *settlement[T]) {
	d.alarms.cancel(t)
	delete(d.leases, t.lease)
	t.lease, t.Result = 0, o.Result
	if o.Error != "" {
		t.Error = brief(o.Error)
	}
	if o.Verdict != Untried {
		d.outage, d.wary = o.Verdict == Excused || o.Verdict == Doubted, o.Pause > 0
	}
	if o.Pause > 0 {
		d.turn = latest(d.turn, now.Add(o.Pause))
	}
	if o.Verdict == Doubted {
		t.doubts++
		if t.doubts > maxDoubts {
			o.Verdict = Again
		}
	}
	switch retry := d.policy.Retry; {
	case o.Verdict == Untried:
		t.Attempts--
		d.counts.Delivered--
		d.turn = latest(d.turn, now.Add(o.Wait))
		ended.untried = append(ended.untried, t)
	case o.Verdict == Done || d.policy.AtMostOnce || t.withdrawn:
		ended.finished = append(ended.finished, t)
		return
	case o.Verdict == Excused || o.Verdict == Doubted:
		t.Attempts--
		t.Due = now.Add(o.Wait)
		d.ready.PushFront(t)
	case o.Verdict == Failed || retry.Attempts > 0 && t.Attempts-t.Forgiven >= retry.Attempts:
		d.doomed = append(d.doomed, t)
		ended.doomed = true
		return
	default:
		d.counts.Retried++
		if o.Verdict == Again {
			o.Wait = max(o.Wait, backoff(retry, t.Attempts-t.Forgiven))
		}
		t.Due = now.Add(o.Wait)
		if !d.keeps(t, o.Wait) {
			t.Due, ended.postponed = d.wakeTime(t), append(ended.postponed, t)
			return
		}
		if o.Wait == 0 {
			d.lineUp(t)
		} else {
			d.sleep(t)
		}
	}
	if d.witness != nil {
		d.witness.Lingers(t, o.Verdict)
	}
}

// keeps reports whether a task waits for its retry in memory.
func (d *Dispatcher[T]) keeps(t *Task[T], wait time.Duration) bool {
	return t.Key != "" || d.witness == nil && (wait == 0 || wait <= longestSleep && !d.sleeping.Reaches(maxSleeping))
}

// conclude tells the source.
func (d *Dispatcher[T]) conclude(ended *settlement[T]) error {
	if ended.doomed {
		d.bury()
	}
	if len(ended.postponed) > 0 {
		d.postpone(ended.postponed)
	}
	if len(ended.finished) > 0 {
		return d.finish(ended.finished)
	}
	return nil
}

func (d *Dispatcher[T]) finish(tasks []*Task[T]) error {
	err := d.source.Finish(tasks)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.counts.Finished += uint64(len(tasks))
	d.release(tasks)
	return err
}

func (d *Dispatcher[T]) postpone(tasks []*Task[T]) {
	err := d.source.Postpone(tasks)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err == nil {
		d.release(tasks)
		return
	}
	for _, t := range tasks {
		d.sleep(t)
	}
}

// Reject fails tasks that the source has not given up by Next. It reports whether there is room for more, which
// there is not while many wait for the source to take them.
func (d *Dispatcher[T]) Reject(tasks []*Task[T]) (room bool) {
	d.mu.Lock()
	for _, t := range tasks {
		t.Key, t.Error = "", brief(t.Error) // it holds no key
		d.held.Add(1, t.Size)
	}
	d.doomed = append(d.doomed, tasks...)
	d.mu.Unlock()
	if len(tasks) > 0 {
		d.bury()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.doomed) == 0 || !d.held.Reaches(Load{maxHeld.Count / 2, maxHeld.Bytes / 2})
}

// bury hands the doomed tasks to the source, or has that tried again soon.
func (d *Dispatcher[T]) bury() {
	d.mu.Lock()
	tasks := d.doomed
	d.doomed = nil
	d.mu.Unlock()
	if len(tasks) == 0 {
		return
	}
	err := d.source.Fail(tasks)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil {
		d.doomed = append(tasks, d.doomed...)
		d.ringAt(clock.Now().Add(time.Second))
		return
	}
	d.counts.Failed += uint64(len(tasks))
	d.release(tasks)
}

// release lets go of tasks that have ended here, and lets the next in each one's line go ahead.
func (d *Dispatcher[T]) release(tasks []*Task[T]) {
	wake := d.held.Reaches(maxHeld)
	for _, t := range tasks {
		d.held.Add(-1, t.Size)
		if t.Key == "" {
			continue
		}
		if line := d.lines[t.Key]; len(line) == 0 {
			delete(d.lines, t.Key)
		} else {
			d.lineUp(line[0])
			line[0], d.lines[t.Key], wake = nil, line[1:], true
		}
	}
	if wake {
		d.Wake()
	}
}

func brief(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxError)], ""))
}
