package jobs

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/problem"
)

// Pull leases up to limit jobs, for the time that it returns. It returns as soon as it has any, and with none after
// the wait.
func (j *Jobs) Pull(worker exchange.Client, by, name string, limit int, wait time.Duration) ([]Attempt, time.Duration, error) {
	if j.duty.Taking.Err() != nil {
		return nil, 0, problem.ErrStopping
	}
	for end := clock.Now().Add(wait); ; {
		q, err := j.queue(name)
		if err != nil {
			return nil, 0, err
		}
		s := q.settings.Load()
		if err := queueKind.CheckPull(name, s, s.Config.Push == nil); err != nil {
			return nil, 0, err
		}
		taken := q.dispatcher.Pull(s.Lasts, worker, limit, end.Sub(clock.Now()))
		attempts, void, err := j.prepare(taken, by, nil)
		if err != nil {
			q.settle(delivery.Receipts(taken), unread)
			return nil, 0, problem.Unavailable(err)
		}
		if len(void) > 0 {
			q.settle(void, delivery.Outcome{Verdict: delivery.Done})
		}
		if len(attempts) > 0 || len(void) == 0 && s == q.settings.Load() {
			return attempts, s.Config.Lease, nil
		}
	}
}

func (q *queue) settle(receipts []string, outcome delivery.Outcome) {
	_, _ = q.dispatcher.Settle(receipts, func(int) delivery.Outcome { return outcome }) // nobody waits to hear
}

// Settle ends attempts, with results by receipt. When it returns without an error, acks are on disk. It returns the
// receipts whose jobs stay cancelled.
func (j *Jobs) Settle(name string, receipts []string, outcome delivery.Outcome, results map[string]json.RawMessage) (client.Extended, error) {
	return j.answer(name, receipts, func(*run) {}, func(q *queue) ([]string, error) {
		return q.dispatcher.Settle(receipts, func(i int) delivery.Outcome {
			outcome.Result = nil
			if results[receipts[i]] != nil {
				outcome.Result = &Result{Body: results[receipts[i]]}
			}
			return outcome
		})
	})
}

// Extend makes leases last from now for this long, or with zero for the queue's lease, and sets their jobs' progress
// unless that is nil. It returns the receipts whose jobs have been cancelled.
func (j *Jobs) Extend(name string, receipts []string, lease time.Duration, progress json.RawMessage) (client.Extended, error) {
	note := func(r *run) {
		if progress != nil {
			r.progress = progress
		}
	}
	return j.answer(name, receipts, note, func(q *queue) ([]string, error) { return q.dispatcher.Extend(receipts, lease), nil })
}

// answer serves a worker's call: it shows note each run that goes on, and then acts on the receipts.
func (j *Jobs) answer(name string, receipts []string, note func(*run), act func(*queue) (stale []string, err error)) (client.Extended, error) {
	q, err := j.queue(name)
	if err != nil {
		return client.Extended{}, err
	}
	reply := client.Extended{Cancelled: []string{}}
	q.dispatcher.Leased(receipts, func(receipt string, r *run) {
		j.mu.Lock()
		defer j.mu.Unlock()
		if r.over {
			reply.Cancelled = append(reply.Cancelled, receipt)
		} else {
			note(r)
		}
	})
	stale, err := act(q)
	reply.Settled, err = delivery.Settled(receipts, stale, err)
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		refusal.Cancelled = reply.Cancelled
	}
	return reply, err
}
