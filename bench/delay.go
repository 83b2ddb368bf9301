package main

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// maxUnconfirmed bounds the open loop. A message that must wait for room is late, and that counts.
const maxUnconfirmed = 1000

// delayRows also have two consumers, so that one waits while the other acknowledges.
func delayRows(rate int) []row {
	return pairsOnBus(traffic{Rate: rate, Connections: 1}, traffic{Rate: rate, Connections: 2})
}

// delay times each message from when it was due to be published until a waiting consumer has it.
func delay(ctx context.Context, c contest) (string, error) {
	all, err := busTurns(ctx, c, func(ctx context.Context, b bus, share float64) (outcomes, error) {
		return b.steadily(ctx, part(b.Rate*int(c.busTime()/time.Second), share))
	})
	if err != nil {
		return "", err
	}
	results := resultsOf(c, all, func(o outcomes) sample { return sample{p99Millis: p99(o.latencies(0))} })
	t := table{{"server", "p50", "p99", "slowest", "generator's lag", "best peer's p99 / weir's"}}
	for i, r := range results {
		var ratio string
		if lead, ok := r.lead(results, func(s sample) float64 { return 1 / s.p99Millis }); ok {
			ratio = times(lead)
		}
		t.add(r.String(),
			latency(medianOf(all[i], func(o outcomes) float64 { return median(o.latencies(0)) })),
			latency(r.median().p99Millis),
			latency(slices.Max(slices.Concat(all[i]...).latencies(0))),
			latency(medianOf(all[i], outcomes.lateness)), ratio)
	}
	return t.withoutEmptyColumns().String(), nil
}

// steadily publishes n messages singly at the setup's rate, while consumers wait for them.
func (b bus) steadily(ctx context.Context, n int) (outcomes, error) {
	const headStart = 100 * time.Millisecond // For the consumers to connect.
	publish, err := b.publisher(newSource(n, b.messageSize))
	if err != nil {
		return nil, err
	}
	clock, err := newAlarm()
	if err != nil {
		return nil, err
	}
	defer clock.close()
	all, tallies := make(outcomes, n), b.tallies(n)
	start := time.Now().Add(headStart)
	tallies[0].arrived = func(seq int) {
		if seq < n {
			all[seq].done = time.Since(start)
		}
	}

	work, running := errgroup.WithContext(ctx)
	work.SetLimit(2 + maxUnconfirmed) // The consumers and the schedule take a place each.
	work.Go(func() error { return b.drain(running, tallies) })
	work.Go(func() error {
		for seq := 0; seq < n && running.Err() == nil; seq++ {
			out := &all[seq]
			out.due = time.Duration(seq) * time.Second / time.Duration(b.Rate)
			if err := clock.sleepUntil(start.Add(out.due)); err != nil {
				return err
			}
			work.Go(func() error {
				out.sent = time.Since(start)
				return publish(seq)
			})
		}
		return nil
	})
	if err := work.Wait(); err != nil {
		return nil, err
	}
	return all, b.verify(ctx, tallies)
}
