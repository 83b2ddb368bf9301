package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"time"
)

const (
	// firstWait is short, so that the caller of a slow job soon has its id.
	firstWait = time.Second
	laterWait = 20 * time.Second
)

// Enqueue adds a job with a payload, which is sent as JSON, and returns its record once that is on disk.
//
// It tries again for 30 seconds or until ctx ends, and never makes two jobs: one without an idempotency key gets a
// random one. If it gives up without knowing whether the job is stored, the error is [ErrUnconfirmed].
func (c *Client) Enqueue(ctx context.Context, queue string, payload any, options ...JobOption) (Job, error) {
	return c.enqueue(ctx, queue, payload, 0, options)
}

// Send is [Call] without the wait. It returns the job's id, with which [Await] can fetch the result later.
func (c *Client) Send(ctx context.Context, service string, request any, options ...JobOption) (id string, err error) {
	job, err := c.Enqueue(ctx, service, request, options...)
	return job.ID, err
}

// Call has a service run a job, and returns its result. It is [Client.Enqueue] and [Await] in one, and for a quick
// job in one request. The end of ctx ends the wait and not the job.
func Call[Result any](ctx context.Context, c *Client, service string, request any, options ...JobOption) (result Result, err error) {
	job, err := c.enqueue(ctx, service, request, firstWait, options)
	if err != nil {
		return result, err
	}
	return resultOf[Result](ctx, c, job)
}

// Await returns a job's result when it has succeeded, or a [*JobError] when it has failed or is cancelled. It waits
// until ctx ends, through any outage of weir.
func Await[Result any](ctx context.Context, c *Client, id string) (Result, error) {
	return resultOf[Result](ctx, c, Job{ID: id})
}

// A JobError is a job that has failed or was cancelled.
type JobError struct{ Job Job }

func (e *JobError) Error() string {
	if e.Job.State == Cancelled {
		return fmt.Sprintf("job %s in %s was cancelled", e.Job.ID, e.Job.Queue)
	}
	return fmt.Sprintf("job %s in %s has failed: %s", e.Job.ID, e.Job.Queue, e.Job.Error)
}

// Is makes a cancelled job match [ErrCancelled].
func (e *JobError) Is(target error) bool { return target == ErrCancelled && e.Job.State == Cancelled }

func (c *Client) enqueue(ctx context.Context, queue string, payload any, wait time.Duration, options []JobOption) (job Job, err error) {
	ask := NewJob{Queue: queue}
	for _, o := range options {
		o.onJob(&ask)
	}
	ask.Payload, err = encodeValue("payload", payload)
	if err = errors.Join(err, checkKey(ask.IdempotencyKey)); err != nil {
		return job, err
	}
	keyed := ask.IdempotencyKey != ""
	if !keyed {
		ask.IdempotencyKey = rand.Text()
	}
	if wait > 0 {
		ask.Wait = durationOf(wait)
	}
	job, err = write(ctx, true, func() (Job, error) { return callWithin[Job](ctx, c, wait, http.MethodPost, "/v1/jobs", ask) })
	job.Duplicate = job.Duplicate && keyed
	return job, err
}

func resultOf[Result any](ctx context.Context, c *Client, job Job) (result Result, err error) {
	id, path := job.ID, jobPath(job.ID, "?wait="+laterWait.String())
	for pause := backoff(0); !job.State.HasEnded(); {
		asked := time.Now()
		job, err = read(ctx, func() (Job, error) { return callWithin[Job](ctx, c, laterWait, http.MethodGet, path, nil) })
		if err != nil {
			return result, fmt.Errorf("waiting for job %s: %w", id, err)
		}
		if !job.State.HasEnded() && time.Since(asked) < laterWait/2 {
			pause.wait(ctx) // a node that is stopping does not wait
		}
	}
	if job.State != Succeeded {
		return result, &JobError{job}
	}
	return decodeOptional[Result]("result", job.Result)
}
