package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/storetest"
	"github.com/weirproxy/weir/weirtest"
)

func work[T, R any](t *testing.T, c *client.Client, handler func(context.Context, client.Task[T]) (R, error)) {
	w := client.NewWorker(c, quiet)
	w.Name = "tester"
	client.Handle(w, "q", handler)
	background(t, w.Run)
}

func TestEachCallerGetsItsOwnResult(t *testing.T) {
	_, c := start(t, "")
	work(t, c, func(_ context.Context, job client.Task[int64]) ([]int64, error) { return []int64{job.Payload}, nil })
	var callers sync.WaitGroup
	for i := range int64(200) {
		callers.Go(func() {
			if got, err := client.Call[[1]int64](t.Context(), c, "q", 1<<62+i); err != nil || got[0] != 1<<62+i {
				t.Errorf("call %d: %v, %v", i, got, err)
			}
		})
	}
	callers.Wait()
}

func TestAFailedJobIsItsCallersError(t *testing.T) {
	_, c := start(t, "retry: {attempts: 2, backoff: 1ms}")
	work(t, c, func(_ context.Context, job client.Task[string]) (any, error) {
		switch job.Payload {
		case "panic":
			panic("no way")
		case "reject":
			return nil, client.Reject(errors.New("no use"))
		case "huge":
			return strings.Repeat("x", 1<<20), nil
		}
		return func() {}, nil
	})
	for payload, want := range map[any]string{
		"panic": "2 panic: no way", "reject": "1 no use", "huge": "1 a result is at most 1MB",
		"func": "1 cannot encode the result", 7: "1 cannot decode the payload as string",
	} {
		_, err := client.Call[string](t.Context(), c, "q", payload)
		failed, ok := errors.AsType[*client.JobError](err)
		if !ok || errors.Is(err, client.ErrCancelled) || !strings.HasPrefix(fmt.Sprint(failed.Job.Attempts, " ", failed.Job.Error), want) {
			t.Errorf("%v: %v", payload, err)
		}
	}
}

func TestLargeResultsAreSplitOverAcks(t *testing.T) {
	_, c := start(t, "retry: {attempts: 1}")
	const n, size = 6, 1<<20 - 2
	var together, callers sync.WaitGroup
	together.Add(n)
	work(t, c, func(context.Context, client.Task[any]) (string, error) {
		together.Done()
		together.Wait()
		return strings.Repeat("x", size), nil
	})
	for range n {
		callers.Go(func() {
			if got, err := client.Call[string](t.Context(), c, "q", nil); err != nil || len(got) != size {
				t.Errorf("got %d bytes, %v", len(got), err)
			}
		})
	}
	callers.Wait()
}

func TestAJobWhoseReplyIsLostIsMadeOnce(t *testing.T) {
	weir, direct := start(t, "")
	var calls atomic.Int32
	job, err := intercepted(t, weir, func(_ string, pass func()) {
		pass()
		if calls.Add(1) < 3 {
			hangUp()
		}
	}).Enqueue(t.Context(), "q", 1)
	must(t, err)
	if all, err := direct.Jobs(t.Context(), client.JobFilter{}); err != nil || len(all.Jobs) != 1 || all.Jobs[0].ID != job.ID || job.Duplicate {
		t.Errorf("got %+v, and the jobs are %+v, %v", job, all, err)
	}
}

func TestOptionsReachTheJob(t *testing.T) {
	_, c := start(t, "")
	at := time.Now().Add(time.Hour).Truncate(time.Second)
	options := []client.JobOption{client.WithPriority(0), client.WithKey("k"), client.WithRunAt(at), client.WithIdempotencyKey("once")}
	job, err := c.Enqueue(t.Context(), "q", 1, options...)
	must(t, err)
	if job.Priority != 0 || job.Key != "k" || !job.RunAt.Equal(at) || job.State != client.Scheduled {
		t.Errorf("got %+v", job)
	}
	if again, err := c.Enqueue(t.Context(), "q", 1, options...); err != nil || again.ID != job.ID || !again.Duplicate {
		t.Errorf("a repeat gives %+v, %v", again, err)
	}
	if _, err := c.Enqueue(t.Context(), "typo", 1); statusOf(err) != http.StatusNotFound || errors.Is(err, client.ErrUnconfirmed) {
		t.Errorf("an unknown queue gives %v", err)
	}
}

func TestACallGoesOnWaitingThroughARestart(t *testing.T) {
	weir, direct := start(t, "")
	waits := make(chan struct{}, 1)
	c := intercepted(t, weir, func(path string, pass func()) {
		if strings.HasPrefix(path, "/v1/jobs/") && len(waits) == 0 {
			waits <- struct{}{}
		}
		pass()
	})
	result := make(chan string, 1)
	go func() { result <- fmt.Sprint(client.Call[int](t.Context(), c, "q", 21)) }()
	receive(t, waits)
	must(t, weir.Restart())
	work(t, direct, func(_ context.Context, job client.Task[int]) (int, error) { return 2 * job.Payload, nil })
	if got := receive(t, result); got != "42 <nil>" {
		t.Errorf("got %s", got)
	}
}

func TestProgressShowsAndACancelEndsTheHandler(t *testing.T) {
	_, c := start(t, "lease: 1h")
	ctx, causes := t.Context(), make(chan error, 3)
	work(t, c, func(ctx context.Context, job client.Task[int]) (any, error) {
		causes <- job.Progress(ctx, strings.Repeat("x", 20<<10))
		if err := job.Progress(ctx, 50); err != nil {
			return nil, err
		}
		<-ctx.Done()
		causes <- context.Cause(ctx)
		return nil, ctx.Err()
	})
	id, err := c.Send(ctx, "q", 1)
	must(t, err)
	if err := receive(t, causes); statusOf(err)/100 != 4 {
		t.Errorf("too much progress gives %v", err)
	}
	storetest.Eventually(t, func() error {
		job, err := c.Job(ctx, id, 0)
		if string(job.Progress) != "50" || job.History[len(job.History)-1].By != "worker tester" {
			return fmt.Errorf("the job is %+v, %w", job, err)
		}
		return nil
	})
	_, err = c.Cancel(ctx, id)
	must(t, err)
	if err := receive(t, causes); !errors.Is(err, client.ErrCancelled) {
		t.Errorf("the handler's cause is %v", err)
	}
	if _, err := client.Await[any](ctx, c, id); !errors.Is(err, client.ErrCancelled) {
		t.Errorf("the caller's error is %v", err)
	}
}

func TestATimeoutEndsTheHandler(t *testing.T) {
	_, c := start(t, "retry: {attempts: 1}")
	cause := make(chan error, 1)
	work(t, c, func(ctx context.Context, _ client.Task[int]) (any, error) {
		<-ctx.Done()
		cause <- context.Cause(ctx)
		return nil, ctx.Err()
	})
	_, err := client.Call[any](t.Context(), c, "q", 1, client.WithTimeout(500*time.Millisecond))
	if _, failed := errors.AsType[*client.JobError](err); !failed {
		t.Errorf("the call gives %v", err)
	}
	if err := receive(t, cause); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the cause is %v", err)
	}
}

func TestAnUnknownServiceStopsTheWorker(t *testing.T) {
	_, c := start(t, "")
	w := client.NewWorker(c)
	for _, service := range []string{"q", "typo"} {
		client.Handle(w, service, func(context.Context, client.Task[int]) (any, error) { return nil, nil })
	}
	if err := w.Run(t.Context()); statusOf(err) != http.StatusNotFound || !strings.Contains(err.Error(), "service typo") {
		t.Errorf("got %v", err)
	}
}

// weir runs in the same process, and so shares the cores.
func BenchmarkDrain(b *testing.B) {
	c := weirtest.Start(b, "queues: {q: {}}").Client
	type payload struct{ Text string }
	var callers sync.WaitGroup
	var sent, handled atomic.Int64
	for range 256 {
		callers.Go(func() {
			for sent.Add(1) <= int64(b.N) {
				if _, err := c.Send(b.Context(), "q", payload{strings.Repeat("x", 100)}); err != nil {
					b.Error(err)
				}
			}
		})
	}
	callers.Wait()
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	w := client.NewWorker(c)
	client.Handle(w, "q", func(context.Context, client.Task[payload]) (any, error) {
		if handled.Add(1) == int64(b.N) {
			b.StopTimer()
			stop()
		}
		return nil, nil
	})
	b.ResetTimer()
	must(b, w.Run(ctx))
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "jobs/s")
}
