package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// The ways to bound what reaches the backend.
const (
	autoPool  = "auto"
	tunedPool = "max_conns"
)

const (
	surgeWorkers = 10
	capacity     = surgeWorkers * int(time.Second/workTime)
	calmRate     = capacity / 5
	surgeRate    = capacity * 10
	otherRate    = 200 // On the route to the other upstream.

	calmTime  = 3 * time.Second
	surgeTime = 10 * time.Second
	onsetTime = 2 * time.Second
)

// MaxConns is one more than the backend has workers, so that none waits for nginx to send it the next request.
func (site) MaxConns() int { return surgeWorkers + 1 }

// A phase is what the two routes saw at one rate.
type phase struct{ work, other outcomes }

type surgeRound struct{ calm, surge phase }

func surge(ctx context.Context, c contest) (string, error) {
	all, err := takeTurns(ctx, c, c.surgeRound)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("The whole surge:\n\n%s\nAfter its first %s:\n\n%s\nThe route to another upstream:\n\n%s",
		surgeTable(c, all, 0), onsetTime, surgeTable(c, all, onsetTime), otherRouteTable(c, all)), nil
}

func (c contest) surgeRound(ctx context.Context, e entrant) (r surgeRound, err error) {
	backend, err := c.startBackend(ctx, surgeWorkers)
	if err != nil {
		return r, err
	}
	defer backend.stop()
	in, err := c.enter(ctx, e, backend)
	if err != nil {
		return r, err
	}
	defer in.stop()

	if r.calm, err = runPhase(ctx, in.site, calmRate, calmTime); err != nil {
		return r, err
	}
	if n := r.calm.work.count(outcome.failed) + r.calm.other.count(outcome.failed); n > 0 {
		return r, fmt.Errorf("%.0f requests failed before the surge", n)
	}
	if r.surge, err = runPhase(ctx, in.site, surgeRate, surgeTime); err != nil {
		return r, err
	}
	if got := r.surge.work.goodPerSecond(0, surgeTime); got > float64(capacity) {
		return r, fmt.Errorf("%.0f good replies a second cannot all have come from the backend", got)
	}
	return r, nil
}

func runPhase(ctx context.Context, s site, perSecond int, d time.Duration) (p phase, err error) {
	want, err := s.originBody(ctx)
	if err != nil {
		return p, err
	}
	var other sync.WaitGroup
	var otherErr error
	other.Go(func() { p.other, otherErr = (&offer{site: s, url: s.url(1), want: want}).run(ctx, otherRate, d) })
	p.work, err = workOffer(s).run(ctx, perSecond, d)
	other.Wait()
	return p, errors.Join(err, otherErr)
}

func surgeTable(c contest, all [][]surgeRound, from time.Duration) table {
	t := table{{"server", "good/s", "of capacity", "refused/s", "no reply/s", "unloaded median", "good p99", "p99 / unloaded", "target"}}
	unloaded := func(r surgeRound) float64 { return median(r.calm.work.latencies(0)) }
	loaded := func(r surgeRound) float64 { return p99(r.surge.work.latencies(from)) }
	failures := func(refused bool) func(surgeRound) float64 {
		return func(r surgeRound) float64 {
			n := r.surge.work.count(func(o outcome) bool { return o.due >= from && o.failed() && isRefusal(o.err) == refused })
			return n / (surgeTime - from).Seconds()
		}
	}
	for i, e := range c.entrants {
		of := func(figure func(surgeRound) float64) float64 { return medianOf(all[i], figure) }
		good := of(func(r surgeRound) float64 { return r.surge.work.goodPerSecond(from, surgeTime) })
		share, slowdown := good/float64(capacity), of(func(r surgeRound) float64 { return loaded(r) / unloaded(r) })
		var target string
		if e.name == subject {
			target = verdict("90%", share > 0.9) + ", " + verdict("3x", slowdown < 3)
		}
		t.add(e.String(), whole(good), whole(share*100)+"%", whole(of(failures(true))), whole(of(failures(false))),
			latency(of(unloaded)), latency(of(loaded)), times(slowdown), target)
	}
	return t
}

func otherRouteTable(c contest, all [][]surgeRound) table {
	t := table{{"server", "p99 before", "p99 during", "failed during", "generator's lag before", "generator's lag during"}}
	for i, e := range c.entrants {
		of := func(figure func(surgeRound) float64) float64 { return medianOf(all[i], figure) }
		t.add(e.String(),
			latency(of(func(r surgeRound) float64 { return p99(r.calm.other.latencies(0)) })),
			latency(of(func(r surgeRound) float64 { return p99(r.surge.other.latencies(0)) })),
			whole(of(func(r surgeRound) float64 { return r.surge.other.count(outcome.failed) })),
			latency(of(func(r surgeRound) float64 { return r.calm.other.lateness() })),
			latency(of(func(r surgeRound) float64 { return r.surge.other.lateness() })))
	}
	return t
}
