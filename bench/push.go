package main

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
)

// push times the delivery of a backlog to a receiver that answers at once.
func push(ctx context.Context, c contest) (string, error) {
	to, err := startReceiver(ctx, "")
	if err != nil {
		return "", err
	}
	c.receiver = to.addr()

	all, err := busTurns(ctx, c, func(ctx context.Context, b bus, share float64) (sample, error) {
		n := part(b.messages, share)
		if err := b.fill(ctx, newSource(n, b.messageSize)); err != nil {
			return sample{}, err
		}
		tallies := b.tallies(n)
		to.tally.Store(tallies[0])
		s, err := b.timed(func() (int, error) {
			pushing, ctx := errgroup.WithContext(ctx)
			pushing.Go(func() error { return b.broker.(messageBroker).push(watch(ctx, pushing, tallies[0])) })
			return n, pushing.Wait()
		})
		if err != nil {
			return s, err
		}
		return s, b.verify(ctx, tallies)
	})
	if err := errors.Join(err, to.stop()); err != nil {
		return "", err
	}
	return c.rateTable(c.results(all)).String(), nil
}
