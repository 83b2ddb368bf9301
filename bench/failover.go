package main

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"syscall"
	"time"
)

const (
	failoverRate    = 2000
	failoverWorkers = 100 // Any one backend could take all of the load.
	failoverTime    = 5 * time.Second
	killTime        = 2 * time.Second
)

// failover adds its rounds up, since a median would hide a failure.
func failover(ctx context.Context, c contest) (string, error) {
	rounds, err := takeTurns(ctx, c, c.failoverRound)
	if err != nil {
		return "", err
	}
	t := table{{"server", "kills", "GETs", "failed", "p99", "slowest", "target"}}
	for i, e := range c.entrants {
		all := slices.Concat(rounds[i]...)
		failed, latencies := all.count(outcome.failed), all.latencies(0)
		var target string
		if e.name == subject {
			target = verdict("0 failed", failed == 0)
		}
		t.add(e.String(), strconv.Itoa(c.rounds), strconv.Itoa(len(all)), whole(failed),
			latency(p99(latencies)), latency(slices.Max(latencies)), target)
	}
	return t.String(), nil
}

func (c contest) failoverRound(ctx context.Context, e entrant) (outcomes, error) {
	backends := make([]*instance, 3)
	for i := range backends {
		b, err := c.startBackend(ctx, failoverWorkers)
		if err != nil {
			return nil, err
		}
		defer b.stop()
		backends[i] = b
	}
	in, err := c.enter(ctx, e, backends...)
	if err != nil {
		return nil, err
	}
	defer in.stop()

	victim := backends[0]
	kill := time.AfterFunc(killTime, func() { _ = syscall.Kill(victim.pid, syscall.SIGKILL) })
	defer kill.Stop()
	all, err := workOffer(in.site).run(ctx, failoverRate, failoverTime)
	if err != nil {
		return nil, err
	}
	return all, verifyKill(all, victim.Listen)
}

// verifyKill checks that the victim was at work until it was killed, and not for long after.
func verifyKill(all outcomes, victim string) error {
	const margin = 250 * time.Millisecond
	servedAfter := func(t time.Duration) bool {
		return slices.ContainsFunc(all, func(o outcome) bool { return o.backend == victim && o.due > t })
	}
	switch {
	case !servedAfter(killTime - margin):
		return errors.New("the backend had no traffic when it was killed")
	case servedAfter(killTime + margin):
		return errors.New("the backend answered after it was killed")
	}
	return nil
}
