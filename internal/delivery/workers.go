package delivery

import (
	"context"
	"slices"
	"sync"

	"github.com/weirproxy/weir/internal/exchange"
)

// A Target is a consumer inside weir.
type Target[T any] interface {
	// Deliver makes attempts, and returns an outcome for each. It gives up when ctx ends.
	Deliver(ctx context.Context, attempts []Attempt[T]) []Outcome
}

// A Crew says how a target is fed: by how many goroutines, with up to how many tasks at a time.
type Crew struct{ Workers, Batch int }

// Drive feeds a target until taking ends, and returns when the attempts under way have ended too. The end of
// working aborts those.
func (d *Dispatcher[T]) Drive(taking, working context.Context, target Target[T], crew Crew) {
	var workers sync.WaitGroup
	for range crew.Workers {
		workers.Go(func() {
			for taking.Err() == nil {
				attempts := d.await(taking, nil, crew.Batch, true)
				if attempts == nil {
					return
				}
				outcomes := deliver(working, target, attempts)
				_, _ = d.Settle(Receipts(attempts), func(i int) Outcome { return outcomes[i] }) // nobody waits to hear
			}
		})
	}
	workers.Wait()
}

func deliver[T any](ctx context.Context, target Target[T], attempts []Attempt[T]) (outcomes []Outcome) {
	var panicked error
	defer func() {
		if panicked != nil {
			outcomes = slices.Repeat([]Outcome{{Verdict: Again, Error: panicked.Error()}}, len(attempts))
		}
	}()
	defer exchange.Recover(&panicked)
	return target.Deliver(ctx, attempts)
}

// Receipts returns those of some attempts.
func Receipts[T any](attempts []Attempt[T]) []string {
	receipts := make([]string, len(attempts))
	for i, a := range attempts {
		receipts[i] = a.Receipt
	}
	return receipts
}
