package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	warmUpShare   = 0.1
	settleTimeout = 30 * time.Second
)

// A broker is a client of one server's bus. It lasts until the context that it was dialled with ends.
// A message counts as published once the server confirms that it is on disk.
// Jobs go through it as messages do, and a queue stands for a group.
type broker interface {
	// publisher returns a function that publishes one message. It is safe for concurrent use.
	publisher(from *source) (func(seq int) error, error)
	// consume takes a group's messages until ctx ends, with up to window unacknowledged, and leaves none so.
	consume(ctx context.Context, group, window int, into *tally) error
	// backlog counts a group's messages that are not yet acknowledged.
	backlog(group int) (int, error)
}

// A messageBroker is what every broker is, except in the scenarios of jobs.
type messageBroker interface {
	broker
	// stream publishes until the source is dry, with up to window messages unconfirmed.
	stream(from *source, window int) error
	// push has the messages posted to the site's receiver until ctx ends.
	push(ctx context.Context) error
}

var _, _ messageBroker = weirBroker{}, (*rabbitBroker)(nil)

// A bus is a running server, and a client of it.
type bus struct {
	*instance
	broker
}

// withBus runs an entrant with an empty folder for as long as use takes.
func withBus[T any](ctx context.Context, c contest, e entrant, use func(context.Context, bus) (T, error)) (none T, err error) {
	in, err := c.enter(ctx, e)
	if err != nil {
		return none, err
	}
	defer in.stop()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	b, err := e.dial(ctx, in.site)
	if err != nil {
		return none, err
	}
	return use(ctx, bus{in, b})
}

// busTurns starts a server for each turn, so that the tidying up of one never falls in the turn of another.
// measure does a share of its work: a small one to warm the server up, and then all.
func busTurns[T any](ctx context.Context, c contest, measure func(ctx context.Context, b bus, share float64) (T, error)) ([][]T, error) {
	return takeTurns(ctx, c, func(ctx context.Context, e entrant) (T, error) {
		return withBus(ctx, c, e, func(ctx context.Context, b bus) (T, error) {
			if got, err := measure(ctx, b, warmUpShare); err != nil {
				return got, fmt.Errorf("warming up: %w", err)
			}
			return measure(ctx, b, 1)
		})
	})
}

func part[N int | time.Duration](all N, share float64) N { return max(1, N(float64(all)*share)) }

// window is one connection's share of the messages in flight.
func (b bus) window() int { return cmp.Or(b.Workers, b.inFlight) / b.connections() }

// fill publishes all that a source has.
func (b bus) fill(ctx context.Context, from *source) error {
	if b.Publishers > 0 {
		publishers, err := b.publishers(from)
		if err != nil {
			return err
		}
		return errors.Join(publishSingly(ctx, from, publishers), context.Cause(ctx))
	}
	var streams errgroup.Group
	for range b.connections() {
		streams.Go(func() error { return b.broker.(messageBroker).stream(from, b.window()) })
	}
	return streams.Wait()
}

// restart returns once the server is ready again.
func (b *bus) restart(ctx context.Context, signal syscall.Signal) (err error) {
	if err := b.signal(ctx, signal); err != nil {
		return err
	}
	if err := b.run(ctx); err != nil {
		return err
	}
	b.broker, err = b.server.dial(ctx, b.site)
	return err
}

// tallies expect the first n messages of a source, by group.
func (b bus) tallies(n int) []*tally {
	all := make([]*tally, b.groups())
	for group := range all {
		all[group] = newTally(b.messageSize, group%b.topics(), n, b.topics())
	}
	return all
}

// drain consumes from all the groups at once, each until its tally is full.
func (b bus) drain(ctx context.Context, tallies []*tally) error {
	all, ctx := errgroup.WithContext(ctx)
	for group, t := range tallies {
		untilFull := watch(ctx, all, t)
		for range b.connections() {
			all.Go(func() error { return b.consume(untilFull, group, b.window(), t) })
		}
	}
	return all.Wait()
}

// watch returns a context that ends when a tally is full. A stall is an error of the group's.
func watch(ctx context.Context, g *errgroup.Group, t *tally) context.Context {
	untilFull, end := context.WithCancel(ctx)
	g.Go(func() error {
		defer end()
		return t.await(ctx)
	})
	return untilFull
}

// verify checks that each group got just its messages, and that the server has no more for it.
func (b bus) verify(ctx context.Context, tallies []*tally) error {
	for group, t := range tallies {
		var left int
		emptied, err := eventually(ctx, func() (_ bool, err error) {
			left, err = b.backlog(group)
			return left == 0, err
		})
		if err == nil && !emptied {
			err = fmt.Errorf("%d messages are left", left)
		}
		if err := errors.Join(t.verify(), err); err != nil {
			return fmt.Errorf("group %s: %w", groupName(group), err)
		}
	}
	return nil
}

// eventually reports whether something comes true within settleTimeout.
func eventually(ctx context.Context, holds func() (bool, error)) (bool, error) {
	for start := time.Now(); ctx.Err() == nil; pause(ctx, 100*time.Millisecond) {
		if ok, err := holds(); ok || err != nil || time.Since(start) > settleTimeout {
			return ok, err
		}
	}
	return false, context.Cause(ctx)
}

// timed measures some work, which returns how many messages it moved.
func (b bus) timed(work func() (int, error)) (sample, error) {
	before, err := b.usage()
	if err != nil {
		return sample{}, err
	}
	start := time.Now()
	n, err := work()
	elapsed := time.Since(start)
	if err != nil {
		return sample{}, err
	}
	after, err := b.usage()
	return sample{
		perCPUSecond: float64(n) / (after.cpu - before.cpu).Seconds(),
		perSecond:    float64(n) / elapsed.Seconds(),
		memoryMiB:    after.memoryMiB(),
	}, err
}

func (b bus) timedFill(ctx context.Context, n int) (sample, error) {
	from := newSource(n, b.messageSize)
	return b.timed(func() (int, error) { return n, b.fill(ctx, from) })
}

// timedDrain counts a message once for each group that gets it.
func (b bus) timedDrain(ctx context.Context, n int) (sample, error) {
	tallies := b.tallies(n)
	s, err := b.timed(func() (int, error) { return n * b.copies(), b.drain(ctx, tallies) })
	if err != nil {
		return s, err
	}
	return s, b.verify(ctx, tallies)
}
