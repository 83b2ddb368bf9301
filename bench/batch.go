package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
)

const (
	batchWarmUp  = 20_000 // Enough to fill nginx's cache.
	batchCounted = 10_000
	batchCycle   = 2000 // Few enough that all their items stay in the cache.
	batchMemory  = "64MB"
	batchTarget  = 5
	sorted       = "sorted"
)

func batchTrace(s setup) trace {
	t := zipf(batchWarmUp+batchCounted, batchSize)
	if s.Trace == sorted {
		for _, a := range t {
			slices.Sort(a)
		}
	}
	return t
}

// A batchRound is what a server fetched after its warm-up, and what its cache held in the end.
type batchRound struct {
	fetched int
	bytes   float64
}

func batch(ctx context.Context, c contest) (string, error) {
	once := c
	once.rounds = 1 // Counts do not depend on the machine's speed.
	all, err := takeTurns(ctx, once, c.batchRound)
	if err != nil {
		return "", err
	}
	weir := slices.IndexFunc(c.entrants, func(e entrant) bool { return e.name == subject })
	t := table{{"server", "items fetched", "of those asked for", "cache in the end", "peer / weir", "target"}}
	for i, e := range c.entrants {
		r := all[i][0]
		var ratio, target string
		if weir >= 0 && e.name != subject {
			fewer := float64(r.fetched) / float64(all[weir][0].fetched)
			ratio, target = times(fewer), verdict(fmt.Sprint(batchTarget, "x"), fewer >= batchTarget)
		}
		t.add(e.String(), strconv.Itoa(r.fetched), percent(float64(r.fetched)/(batchCounted*batchSize)),
			mebibytes(r.bytes/(1<<20)), ratio, target)
	}
	if weir < 0 {
		return t.String(), nil
	}
	speed, err := c.batchSpeed(ctx, c.entrants[weir])
	return t.String() + "\nBatches whose items are all in the cache:\n\n" + speed, err
}

func (c contest) batchRound(ctx context.Context, e entrant) (r batchRound, err error) {
	in, err := c.enter(ctx, e)
	if err != nil {
		return r, err
	}
	defer in.stop()
	if r.fetched, err = in.replayWarm(ctx, batchWarmUp); err != nil {
		return r, err
	}
	if e.name == subject {
		r.bytes, err = in.metric(ctx, "weir_cache_bytes")
		return r, err
	}
	// A cache that is off would fetch about as many.
	if again, err := in.replay(ctx, in.requests[len(in.requests)-100:]); err != nil || again > 0 {
		return r, errors.Join(errors.New("the last batches did not come from the cache when repeated"), err)
	}
	r.bytes, err = sizeOfFiles(in.file("cache"))
	return r, err
}

func (c contest) batchSpeed(ctx context.Context, weir entrant) (string, error) {
	c.entrants = []entrant{weir}
	c.scenario.trace = func(s setup) trace { return batchTrace(s)[:batchCycle] }
	results, err := c.compare(ctx)
	if err != nil {
		return "", err
	}
	return table{throughputHeadings(), results[0].cells()}.String(), nil
}
