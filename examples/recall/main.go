// Recall is a worker for a long job, which reports its progress and can be cancelled.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/weirproxy/weir/client"
)

type recall struct {
	SKU    string `json:"sku"`
	Orders int    `json:"orders"`
}

type progress struct {
	Done  int `json:"done"`
	Total int `json:"total"`
}

// A flag marks one order as recalled. A job may be tried again, so a second time must do no harm.
type flag func(ctx context.Context, sku string, order int) error

func newWorker(c *client.Client, flag flag) *client.Worker {
	w := client.NewWorker(c)
	client.Handle(w, "recalls", func(ctx context.Context, job client.Task[recall]) (progress, error) {
		p := progress{Total: job.Payload.Orders}
		if job.Payload.SKU == "" {
			return p, client.Reject(errors.New("a recall needs a sku"))
		}
		for ; p.Done < p.Total; p.Done++ {
			if p.Done%100 == 0 {
				if err := job.Progress(ctx, p); err != nil {
					return p, err
				}
			}
			if err := flag(ctx, job.Payload.SKU, p.Done); err != nil { // a cancel ends ctx
				return p, err
			}
		}
		return p, nil
	})
	return w
}

func pretend(ctx context.Context, _ string, _ int) error {
	time.Sleep(20 * time.Millisecond)
	return ctx.Err()
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := newWorker(client.New(os.Getenv("WEIR_API"), os.Getenv("WEIR_TOKEN")), pretend).Run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
