package client

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
)

// A Worker runs the jobs of some services, each of which is a queue. Give it handlers with [Handle], and then run it.
type Worker struct {
	// Name goes into the jobs' history. It begins as the host's name and the process's id.
	Name string

	client   *Client
	options  []ConsumerOption
	services map[string]func(context.Context) error
}

// NewWorker returns a worker whose options apply to each of its services.
func NewWorker(c *Client, options ...ConsumerOption) *Worker {
	host, _ := os.Hostname() // the id will do
	return &Worker{
		Name: fmt.Sprintf("%s:%d", host, os.Getpid()), client: c, options: options, services: map[string]func(context.Context) error{},
	}
}

// A Task is one attempt at a job, with its payload decoded from JSON.
type Task[T any] struct {
	// ID is the job's, and so the same on every attempt.
	ID      string
	Key     string
	Payload T
	// Attempt counts from 1.
	Attempt int
	// Trace is the one that the job was added in, if any.
	Trace Trace

	source  source
	attempt *attempt
}

// Handle gives a worker the handler for a service, and panics if it has one. What the handler returns is the job's
// result, or an error as a [Handler]'s is. A payload that is not a T fails the job with the reason.
//
// The handler's context ends at the job's timeout, and within about a second with [ErrCancelled] or [ErrLeaseLost].
func Handle[T, Result any](w *Worker, service string, handler func(context.Context, Task[T]) (Result, error), options ...ConsumerOption) {
	if w.services[service] != nil {
		panic("client: the worker already has a handler for " + service)
	}
	s := source{w.client, queuePath(service, "")}
	run := func(ctx context.Context, job *JobAttempt, a *attempt) ([]byte, error) {
		payload, err := decodeOptional[T]("payload", job.Payload)
		if err != nil {
			return nil, Reject(err)
		}
		result, err := handler(ctx, Task[T]{job.ID, job.Key, payload, job.Attempt, job.Trace, s, a})
		if err != nil {
			return nil, err
		}
		return encodeResult(result)
	}
	w.services[service] = func(ctx context.Context) error {
		return consume(ctx, s, jobPuller(s, w.Name, run), settingsOf(slices.Concat(w.options, options)))
	}
}

func jobPuller(s source, worker string, run func(context.Context, *JobAttempt, *attempt) ([]byte, error)) puller {
	return func(ctx context.Context, limit int) ([]*attempt, time.Duration, error) {
		reply, err := post[JobAttempts](ctx, s, "/pull", JobPull{Pull{Max: limit, Wait: durationOf(pullWait)}, worker})
		attempts, now := make([]*attempt, len(reply.Jobs)), time.Now()
		for i := range reply.Jobs {
			job := &reply.Jobs[i]
			a := &attempt{id: job.ID, receipt: job.Receipt}
			a.handle = func(ctx context.Context) ([]byte, error) { return run(ctx, job, a) }
			attempts[i] = a
			if job.Timeout > 0 {
				a.deadline = now.Add(seconds(job.Timeout))
			}
		}
		return attempts, seconds(reply.Lease), err
	}
}

// encodeResult rejects a result that weir cannot take, since another attempt would only do the work again.
func encodeResult(result any) ([]byte, error) {
	if result == nil || result == (struct{}{}) {
		return nil, nil
	}
	text, err := encodeValue("result", result)
	if err != nil {
		return nil, Reject(err)
	}
	return text, nil
}

// Run serves until ctx ends, and stops as [Subscribe] does. If weir refuses the first pull for one service, all stop
// and that is the error.
func (w *Worker) Run(ctx context.Context) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var services sync.WaitGroup
	var first sync.Once
	for name, serve := range w.services {
		services.Go(func() {
			if refusal := serve(ctx); refusal != nil {
				first.Do(func() { err = fmt.Errorf("service %s: %w", name, refusal) })
				stop()
			}
		})
	}
	services.Wait()
	return err
}

// Progress puts a value into the job's record, as JSON of up to 16 KB. It costs a request, and is dropped if weir cannot
// be reached. If the attempt is over, the handler's context ends and the error says why. On a Task that a test has made
// it does nothing.
func (t Task[T]) Progress(ctx context.Context, value any) error {
	progress, err := encodeValue("progress", value)
	if err != nil || t.attempt == nil {
		return err
	}
	a := t.attempt
	over, err := t.source.extend(ctx, JobExtension{Extension{Receipts: Receipts{[]string{a.receipt}}}, progress})
	if cause := over[a.receipt]; cause != nil {
		a.cancel(a.explain(cause))
		return context.Cause(a.ctx)
	}
	if isPassing(err) {
		return context.Cause(ctx)
	}
	return err
}
