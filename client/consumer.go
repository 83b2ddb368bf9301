package client

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

const (
	// runOn is how long a consumer that stops goes on beginning what it has pulled. To give that back costs an attempt.
	runOn = time.Second
	// lastWord is how long, after its last handler, it tries to tell weir how they have ended.
	lastWord = 5 * time.Second
)

// An attempt is a message or job that a consumer holds.
type attempt struct {
	id       string
	receipt  string    // empty with QoS 0
	deadline time.Time // a job's timeout, if it has one
	handle   func(context.Context) (result []byte, err error)

	ctx     context.Context
	cancel  context.CancelCauseFunc
	expires time.Time // after the pull, only the keeper of leases uses it
	result  []byte
	failure *failure
}

// A puller returns up to limit attempts, and how long their leases last.
type puller func(ctx context.Context, limit int) ([]*attempt, time.Duration, error)

// A consumer runs handlers on what it pulls from a group or a queue. An attempt goes from fetch through ready to work,
// and through ended to the settler, and its lease is kept all the way.
type consumer struct {
	consumerSettings
	window       *window
	leases       *leases
	ready, ended chan *attempt
	handlers     sync.WaitGroup
}

// consume returns when ctx has ended and the consumer has stopped, or if weir refuses the first pull.
func consume(ctx context.Context, s source, pull puller, settings consumerSettings) error {
	settings.log = settings.log.With("source", s.path)
	c := &consumer{
		consumerSettings: settings, window: newWindow(settings.concurrency, settings.prefetch), leases: newLeases(s),
		ready: make(chan *attempt, settings.concurrency+settings.prefetch), ended: make(chan *attempt, maxSettled),
	}
	calls, endCalls := context.WithCancel(context.WithoutCancel(ctx))
	var keeping, settling sync.WaitGroup
	keeping.Go(func() { c.leases.keep(calls) })
	settling.Go(func() { settler{s, c.leases, c.log}.run(calls, c.ended) })
	for range c.concurrency {
		c.handlers.Go(c.work)
	}

	err := c.fetch(ctx, pull)

	c.finishHandlers()
	close(c.ended)
	defer time.AfterFunc(lastWord, endCalls).Stop()
	settling.Wait()
	endCalls()
	keeping.Wait()
	return err
}

// fetch pulls until ctx ends. A refusal of the first pull is a mistake in the program. A later one is an operator's
// doing, and is waited out as an outage is.
func (c *consumer) fetch(ctx context.Context, pull puller) error {
	lasting := context.WithoutCancel(ctx)
	var pause backoff
	for accepted := false; ; {
		limit := c.window.await(ctx)
		if limit == 0 {
			return nil
		}
		attempts, lease, err := pull(lasting, limit)
		if err != nil {
			if !accepted && !isPassing(err) {
				return err
			}
			if pause == 0 {
				c.log.Warn("cannot pull from weir; trying again", "error", err)
			}
			pause.wait(ctx)
			continue
		}
		accepted, pause = true, 0
		c.window.add(len(attempts))
		c.leases.add(lasting, attempts, lease)
		for _, a := range attempts {
			c.ready <- a
		}
	}
}

func (c *consumer) work() {
	for a := range c.ready {
		c.run(a)
	}
}

var errExited = errors.New("the handler has ended its goroutine")

func (c *consumer) run(a *attempt) {
	began, returned := time.Now(), false
	defer func() {
		if value := recover(); value != nil {
			a.failure = failureOf(fmt.Errorf("panic: %v", value))
			c.log.Error("a handler has panicked", "id", a.id, "panic", value, "stack", string(debug.Stack()))
		} else if !returned { // by runtime.Goexit, as t.Fatal does
			a.failure = failureOf(errExited)
			c.handlers.Go(c.work)
		}
		a.cancel(nil)
		c.ended <- a // before there is room, so that a consumer whose acks lag does not pull
		c.window.done(time.Since(began))
	}()
	var err error
	if a.result, err = a.run(); err != nil {
		a.failure = failureOf(err)
	}
	returned = true
}

// run calls the handler, unless the attempt has ended while it waited.
func (a *attempt) run() (result []byte, err error) {
	ctx := a.ctx
	if !a.deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, a.deadline)
		defer cancel()
	}
	if ctx.Err() == nil {
		result, err = a.handle(ctx)
	} else {
		err = ctx.Err()
	}
	if ctx.Err() != nil && err == ctx.Err() { //nolint:errorlint // one that is wrapped may carry a verdict
		err = context.Cause(ctx)
	}
	return result, err
}

// finishHandlers returns when all attempts have ended.
func (c *consumer) finishHandlers() {
	close(c.ready)
	defer time.AfterFunc(c.grace, func() { c.leases.cancelAll(ErrStopped) }).Stop()
	finished := make(chan struct{})
	var giving sync.WaitGroup
	giving.Go(func() {
		select {
		case <-time.After(runOn):
			c.giveBack()
		case <-finished:
		}
	})
	c.handlers.Wait()
	close(finished)
	giving.Wait()
}

// giveBack lets other consumers have what this one has not begun. With QoS 0 weir has not kept that, so it stays.
func (c *consumer) giveBack() {
	if !c.leases.haveReceipts() {
		return
	}
	unbegun := &failure{untried: true}
	for a := range c.ready {
		a.failure = unbegun
		c.ended <- a
	}
}
