package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const callTarget = 5 * time.Millisecond // For the median.

// callRows have a push or a worker for each caller, so that no call waits for another.
func callRows(callers int) []row {
	return loads(subject,
		traffic{Publishers: callers, Concurrency: callers},
		traffic{Publishers: callers, Connections: callers, Workers: callers},
	)
}

type callRound struct{ perSecond, p50, p99 float64 }

// calls times jobs from their request until the reply that has their result.
func calls(ctx context.Context, c contest) (string, error) {
	backend, err := startReceiver(ctx, jobResult)
	if err != nil {
		return "", err
	}
	c.receiver = backend.addr()
	all, err := busTurns(ctx, c, func(ctx context.Context, b bus, share float64) (callRound, error) {
		return b.callInTurn(ctx, part(b.messages, share), backend)
	})
	if err := errors.Join(err, backend.stop()); err != nil {
		return "", err
	}
	t := table{{"served by", "callers", "calls/s", "p50", "p99", "target"}}
	for i, e := range c.entrants {
		by := "pulling workers"
		if e.Concurrency > 0 {
			by = "a pushed backend"
		}
		p50 := medianOf(all[i], func(r callRound) float64 { return r.p50 })
		t.add(by, fmt.Sprint(e.Publishers), thousands(medianOf(all[i], func(r callRound) float64 { return r.perSecond })),
			latency(p50), latency(medianOf(all[i], func(r callRound) float64 { return r.p99 })),
			verdict(callTarget.String(), p50 < millis(callTarget)))
	}
	return t.String(), nil
}

// callInTurn makes n calls in all, each caller one after another.
func (b bus) callInTurn(ctx context.Context, n int, backend *receiver) (callRound, error) {
	from, tallies, took := newSource(n, b.messageSize), b.tallies(n), make([]float64, n)
	callJob := b.broker.(*weirJobs).caller(from)
	timedCall := func(seq int) error {
		start := time.Now()
		err := callJob(seq)
		took[seq] = millis(time.Since(start))
		return err
	}
	s, err := b.timed(func() (int, error) {
		work, running := errgroup.WithContext(ctx)
		if b.Concurrency > 0 {
			backend.tally.Store(tallies[0])
		} else {
			work.Go(func() error { return b.drain(running, tallies) })
		}
		work.Go(func() error {
			return publishSingly(running, from, slices.Repeat([]func(int) error{timedCall}, b.Publishers))
		})
		return n, work.Wait()
	})
	if err != nil {
		return callRound{}, err
	}
	return callRound{s.perSecond, median(took), p99(took)}, b.verify(ctx, tallies)
}
