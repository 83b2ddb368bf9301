package main

import (
	"context"
	"fmt"
	"time"
)

const (
	clientTimeout = 8 * time.Second
	arrivalTime   = 3 * time.Second // For the server to fill the buffers of those who never read.
	slowTurn      = 2 * time.Second // Short enough to end before any slow client is timed out.
	// A write that moves a few bytes before it times out may be given one more timeout.
	closingTime = 2*clientTimeout + time.Second
)

func (site) ClientTimeout() time.Duration { return clientTimeout }

type slowRound struct {
	alone, beside sample
	held          []int // By habit, after closingTime.
}

func slow(ctx context.Context, c contest) (string, error) {
	all, err := takeTurns(ctx, c, c.slowRound)
	if err != nil {
		return "", err
	}
	hits := table{{"server", "requests/s without", "requests/s with", "with / without", "p99 without", "p99 with", "memory with"}}
	closed := table{{"server"}}
	for _, h := range habits {
		closed[0] = append(closed[0], h.name)
	}
	for i, e := range c.entrants {
		alone, beside := result{}, result{}
		for _, r := range all[i] {
			alone.samples, beside.samples = append(alone.samples, r.alone), append(beside.samples, r.beside)
		}
		a, b := alone.median(), beside.median()
		kept := medianOf(all[i], func(r slowRound) float64 { return r.beside.perSecond / r.alone.perSecond })
		hits.add(e.String(), thousands(a.perSecond), thousands(b.perSecond), times(kept),
			latency(a.p99Millis), latency(b.p99Millis), mebibytes(b.memoryMiB))

		cells := []string{e.String()}
		for h := range habits {
			held := medianOf(all[i], func(r slowRound) float64 { return float64(r.held[h]) })
			cells = append(cells, fmt.Sprintf("%.0f of %d", perHabit-held, perHabit))
		}
		closed.add(cells...)
	}
	return fmt.Sprintf("%s\nClosed after %s, with timeouts of %s:\n\n%s", hits, closingTime, clientTimeout, closed), nil
}

func (c contest) slowRound(ctx context.Context, e entrant) (r slowRound, err error) {
	in, err := c.enter(ctx, e)
	if err != nil {
		return r, err
	}
	defer in.stop()
	if err := c.warm(ctx, in); err != nil {
		return r, err
	}
	if _, err := fetch(ctx, client, in.at(hugePath), nil); err != nil {
		return r, err
	}
	if r.alone, err = c.measure(ctx, in, slowTurn); err != nil {
		return r, err
	}

	crowd, err := gather(ctx, in.Listen)
	if err != nil {
		return r, err
	}
	defer crowd.leave()
	gathered := time.Now()
	pause(ctx, arrivalTime)
	if r.beside, err = c.measure(ctx, in, slowTurn); err != nil {
		return r, err
	}
	if err := crowd.verifyHeld(); err != nil {
		return r, err
	}
	pause(ctx, closingTime-time.Since(gathered))
	if r.held, err = crowd.held(); err != nil {
		return r, err
	}
	return r, context.Cause(ctx)
}
