package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

const (
	policyWarmUp   = 30_000
	policyRequests = 90_000
	policyMemory   = "2MB"

	plainZipf  = "Zipf"
	withScans  = "scans"
	scanEvery  = 10_000
	scanLength = 5_000 // More than the cache holds.
)

func policyRows(names ...string) []row {
	var rows []row
	for _, kind := range []string{plainZipf, withScans} {
		for _, name := range names {
			rows = append(rows, row{subject, setup{Policy: name, Memory: policyMemory, Trace: kind}})
		}
	}
	return rows
}

func policyTrace(s setup) trace {
	popular := zipf(policyRequests, 1)
	if s.Trace != withScans {
		return popular
	}
	var t trace
	for stretch := range slices.Chunk(popular, scanEvery) {
		t = slices.Concat(t, stretch, scan(zipfIDs+len(t)+1, scanLength, 1))
	}
	return t[:policyRequests]
}

// A policyRound is the share of hits after the warm-up, and how many entries the cache held in the end.
type policyRound struct{ hits, entries float64 }

func policies(ctx context.Context, c contest) (string, error) {
	c.rounds = 1 // Counts do not depend on the machine's speed.
	all, err := takeTurns(ctx, c, c.policyRound)
	if err != nil {
		return "", err
	}
	t := table{{"policy", "entries held", "hits, Zipf", "hits, with scans"}}
	half := len(all) / 2 // The rows with scans follow those without.
	for i, e := range c.entrants[:half] {
		plain, scans := all[i][0], all[half+i][0]
		t.add(e.Policy, whole(plain.entries), percent(plain.hits), percent(scans.hits))
	}
	return t.String(), nil
}

func (c contest) policyRound(ctx context.Context, e entrant) (r policyRound, err error) {
	in, err := c.enter(ctx, e)
	if err != nil {
		return r, err
	}
	defer in.stop()
	fetched, err := in.replayWarm(ctx, policyWarmUp)
	if err != nil {
		return r, err
	}
	r.hits = 1 - float64(fetched)/(policyRequests-policyWarmUp)
	if r.entries, err = in.metric(ctx, "weir_cache_entries"); err != nil {
		return r, err
	}
	switch {
	case r.hits == 0:
		return r, errors.New("nothing came from the cache")
	case r.entries >= scanLength:
		return r, fmt.Errorf("the cache holds %.0f entries, which a scan would not displace", r.entries)
	}
	return r, nil
}
