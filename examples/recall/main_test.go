package main

import (
	"context"
	_ "embed"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/weirtest"
)

//go:embed weir.yaml
var configuration string

func TestARecallShowsItsProgressAndCanBeCancelled(t *testing.T) {
	c := weirtest.Start(t, configuration).Client
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	midway, interrupted := context.WithCancel(ctx)
	defer interrupted()
	cause := make(chan error, 1)
	w := newWorker(c, func(ctx context.Context, sku string, order int) error {
		if sku == "kettle" && order == 250 {
			interrupted()
			<-ctx.Done()
			cause <- context.Cause(ctx)
		}
		return ctx.Err()
	})
	running.Go(func() {
		if err := w.Run(ctx); err != nil {
			t.Error(err)
		}
	})

	if p, err := client.Call[progress](ctx, c, "recalls", recall{"toaster", 300}); err != nil || p.Done != 300 {
		t.Fatalf("a whole recall gives %+v, %v", p, err)
	}

	id, err := c.Send(ctx, "recalls", recall{"kettle", 1000})
	if err != nil {
		t.Fatal(err)
	}
	<-midway.Done()
	if job, err := c.Job(ctx, id, 0); err != nil || job.State != client.Running || string(job.Progress) != `{"done":200,"total":1000}` {
		t.Fatalf("the job is %s at %s, %v", job.State, job.Progress, err)
	}
	if job, err := c.Cancel(ctx, id); err != nil || job.State != client.Cancelled {
		t.Fatalf("after the cancel it is %s, %v", job.State, err)
	}
	if err := <-cause; !errors.Is(err, client.ErrCancelled) {
		t.Errorf("the handler was ended by %v", err)
	}
}
