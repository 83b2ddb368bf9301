package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/fill"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/push"
)

// An Attempt is a job as it is handed out.
type Attempt struct {
	job     *Job
	number  int
	Receipt string
	timeout time.Duration
}

// AppendJSON appends the attempt as a [client.JobAttempt].
func (a Attempt) AppendJSON(b []byte) []byte {
	b = append(message.IDCoding.AppendEncode(append(b, `{"id":"`...), a.job.id[:]), `","payload":`...)
	if a.job.Route != "" {
		b = decodeWrite(a.job.payload).appendJSON(b)
	} else {
		b = append(b, a.job.payload...)
	}
	if a.job.key != "" {
		b = message.AppendString(append(b, `,"key":`...), a.job.key)
	}
	if t := a.job.trace; t.Parent != "" {
		b = message.AppendString(append(b, `,"traceparent":`...), t.Parent)
	}
	if t := a.job.trace; t.State != "" {
		b = message.AppendString(append(b, `,"tracestate":`...), t.State)
	}
	if a.timeout > 0 {
		b = strconv.AppendFloat(append(b, `,"timeout":`...), a.timeout.Seconds(), 'f', -1, 64)
	}
	b = strconv.AppendInt(append(b, `,"attempt":`...), int64(a.number), 10)
	return append(message.AppendString(append(b, `,"receipt":`...), a.Receipt), '}')
}

// prepare reads the jobs of some attempts, and notes who makes them. It leaves out those that have been cancelled since.
func (j *Jobs) prepare(taken []delivery.Attempt[*run], by string, abort context.CancelFunc) (attempts []Attempt, void []string, err error) {
	ids := make([]ID, len(taken))
	for i, t := range taken {
		ids[i] = t.Item.id
	}
	jobs, err := j.load(asStored, ids...)
	if err != nil {
		return nil, nil, err
	}
	attempts = make([]Attempt, 0, len(taken))
	j.mu.Lock()
	defer j.mu.Unlock()
	for i, t := range taken {
		if r := t.Item; r.over {
			void = append(void, t.Receipt)
		} else {
			r.loaded, r.attempt.by, r.abort = jobs[i], by, abort
			attempts = append(attempts, Attempt{jobs[i], t.Number, t.Receipt, r.task.Timeout})
		}
	}
	return attempts, void, nil
}

// unread is the outcome for attempts whose jobs cannot be read.
var unread = delivery.Outcome{Verdict: delivery.Untried, Wait: upkeepEvery}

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
			q.settle(void, delivery.Outcome{})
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

// A pusher posts each job to an upstream, or sends a queued write as it came.
type pusher struct {
	jobs *Jobs
	*push.Sender
	name string
}

func (p pusher) Deliver(ctx context.Context, taken []delivery.Attempt[*run]) []delivery.Outcome {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	attempts, _, err := p.jobs.prepare(taken, p.name, abort)
	if err != nil {
		return []delivery.Outcome{unread}
	} else if len(attempts) == 0 {
		return []delivery.Outcome{{}}
	}
	job := attempts[0].job
	work := push.Work{ID: job.Name(), Attempt: attempts[0].number, Timeout: attempts[0].timeout, Impatient: job.timeout > 0, Keep: config.MaxMessage}
	var write *Write
	if job.Route != "" {
		write = decodeWrite(job.payload)
		work.Request = write.request()
		work.Values = fill.From(write.Header, write.Body, config.JobParams, job.Queue, work.ID, job.key)
	} else {
		work.Header = exchange.Header{{Name: "Content-Type", Value: "application/json"}, {Name: "Weir-Queue", Value: job.Queue}}
		work.Header.AddTrace(job.trace)
		work.Values = fill.From(nil, job.payload, config.JobParams, job.Queue, work.ID, job.key)
	}
	outcome, reply := p.Send(ctx, work)
	outcome.Result = resultOf(reply, write != nil)
	if write != nil && outcome.Verdict == delivery.Done {
		asked := &exchange.Request{Method: write.Method, Site: cmp.Or(write.Header.Get(exchange.ForwardedHost), write.Host), Target: write.Asked}
		p.jobs.outlets.Invalidate(asked, &exchange.Response{Header: reply.Header})
	}
	return []delivery.Outcome{outcome}
}
