package main

import (
	"context"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// publisherRows give each publisher a connection to weir. To RabbitMQ it has a channel, on a shared connection or its own.
func publisherRows(n int) []row {
	rows := slices.Concat(
		loads(subject, traffic{Publishers: n}, traffic{Publishers: n, Keyed: true}),
		loads(busPeer, traffic{Publishers: n, Connections: 1}),
	)
	if n > 1 {
		rows = append(rows, loads(busPeer,
			traffic{Publishers: n, Connections: 1, Coalesced: true},
			traffic{Publishers: n, Connections: 4, Coalesced: true},
			traffic{Publishers: n, Connections: n},
		)...)
	}
	return rows
}

// publishers times the publishing alone. It drains the messages only to check them.
func publishers(ctx context.Context, c contest) (string, error) {
	all, err := busTurns(ctx, c, func(ctx context.Context, b bus, share float64) (sample, error) {
		s, _, err := b.publishFor(ctx, part(c.busTime(), share))
		return s, err
	})
	if err != nil {
		return "", err
	}
	return c.rateTable(c.results(all)).String(), nil
}

// publishFor has the publishers send for a time, and then drains what they have.
func (b bus) publishFor(ctx context.Context, d time.Duration) (published, drained sample, err error) {
	from := newSource(math.MaxInt, b.messageSize)
	each, err := b.publishers(from)
	if err != nil {
		return published, drained, err
	}
	published, err = b.timed(func() (int, error) {
		turn, cancel := context.WithTimeout(ctx, d)
		defer cancel()
		err := publishSingly(turn, from, each)
		return from.taken(), err
	})
	if err == nil {
		drained, err = b.timedDrain(ctx, from.taken())
	}
	return published, drained, err
}

func (b bus) publishers(from *source) (each []func(seq int) error, err error) {
	each = make([]func(int) error, b.Publishers)
	for i := range each {
		if each[i], err = b.publisher(from); err != nil {
			return nil, err
		}
	}
	return each, nil
}

// publishSingly has each publisher send one message after another, until the source is dry or ctx ends.
func publishSingly(ctx context.Context, from *source, each []func(seq int) error) error {
	all, ctx := errgroup.WithContext(ctx)
	for _, publish := range each {
		all.Go(func() error {
			for ctx.Err() == nil {
				seq, end := from.take(1)
				if seq == end {
					break
				}
				if err := publish(seq); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return all.Wait()
}
