package jobs

import (
	"cmp"
	"context"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/fill"
	"github.com/weirproxy/weir/internal/push"
)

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
	switch {
	case err != nil:
		return []delivery.Outcome{unread}
	case len(attempts) == 0: // the job has been cancelled
		return []delivery.Outcome{{Verdict: delivery.Done}}
	}
	work, write := workFor(attempts[0])
	outcome, reply := p.Send(ctx, work)
	outcome.Result = resultOf(reply, write != nil)
	if write != nil && outcome.Verdict == delivery.Done {
		asked := &exchange.Request{Method: write.Method, Site: cmp.Or(write.Header.Get(exchange.ForwardedHost), write.Host), Target: write.Asked}
		p.jobs.outlets.Invalidate(asked, &exchange.Response{Header: reply.Header})
	}
	return []delivery.Outcome{outcome}
}

// workFor also returns the job's queued write, if it is one.
func workFor(a Attempt) (push.Work, *Write) {
	job := a.job
	work := push.Work{ID: job.Name(), Attempt: a.number, Timeout: a.timeout, Impatient: job.timeout > 0, Keep: config.MaxMessage}
	if job.Route != "" {
		write := decodeWrite(job.payload)
		work.Request = write.request()
		work.Values = fill.From(write.Header, write.Body, config.JobParams, job.Queue, work.ID, job.key)
		return work, write
	}
	work.Header = exchange.Header{{Name: "Content-Type", Value: "application/json"}, {Name: "Weir-Queue", Value: job.Queue}}
	work.Header.AddTrace(job.trace)
	work.Values = fill.From(nil, job.payload, config.JobParams, job.Queue, work.ID, job.key)
	return work, nil
}
