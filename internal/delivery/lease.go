package delivery

import (
	"strconv"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
)

func (d *Dispatcher[T]) lease(t *Task[T], now time.Time, own bool) (receipt string) {
	d.lastLease++
	t.lease = d.lastLease
	t.began = now
	d.leases[d.lastLease] = t
	if !own {
		d.leaseUntil(t, now.Add(d.policy.Lease))
	}
	return string(strconv.AppendUint(append(make([]byte, 0, 32), d.epoch...), t.lease, 10))
}

func (d *Dispatcher[T]) leaseUntil(t *Task[T], end time.Time) {
	if t.Timeout > 0 && end.Sub(t.began) > t.Timeout {
		end = t.began.Add(t.Timeout)
	}
	d.setAlarm(t, end)
}

// leased returns the task of a receipt, or nil if that is stale.
func (d *Dispatcher[T]) leased(receipt string, now time.Time) *Task[T] {
	number, ours := strings.CutPrefix(receipt, d.epoch)
	lease, _ := strconv.ParseUint(number, 10, 64) // no lease is zero
	t := d.leases[lease]
	if !ours || t == nil || number[0] == '0' { // a receipt has one spelling
		return nil
	}
	if t.place > 0 && !now.Before(t.alarm) { // the lease has run out, though its alarm has yet to ring
		return nil
	}
	return t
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

func (d *Dispatcher[T]) endLease(t *Task[T], o Outcome) {
	d.alarms.cancel(t)
	delete(d.leases, t.lease)
	t.lease = 0
	t.Result = o.Result
	if o.Error != "" {
		t.Error = brief(o.Error)
	}
}

// lapse returns why a task's lease has ended.
func (t *Task[T]) lapse() string {
	if t.Timeout > 0 && t.alarm.Sub(t.began) >= t.Timeout {
		return "timed out after " + config.Lifetime(t.Timeout).String()
	}
	return "the lease ran out without an ack"
}
