package main

import (
	"context"
	"fmt"
	"log"
	"strconv"
	"time"
)

const warmUp = time.Second

// A rig is what every measurement shares: the origin and two cores.
type rig struct {
	origin     *instance
	serverCore int // For the server under test alone.
	loadCore   int // For wrk and the origin.
}

func newRig(ctx context.Context) (*rig, error) {
	serverCore, loadCore, err := twoCores()
	if err != nil {
		return nil, err
	}
	in, err := origin.start(ctx, loadCore, scenario{}, "")
	if err != nil {
		return nil, fmt.Errorf("starting nginx with Lua (Debian package libnginx-mod-http-lua): %w", err)
	}
	return &rig{in, serverCore, loadCore}, nil
}

func (r *rig) close() { r.origin.stop() }

// compare lets the servers take short turns, so that a slow spell of the machine falls on all of them.
func (r *rig) compare(ctx context.Context, sc scenario, p plan) ([]result, error) {
	instances, results := make([]*instance, len(p.servers)), make([]result, len(p.servers))
	for i, s := range p.servers {
		in, err := s.start(ctx, r.serverCore, sc, r.origin.Listen)
		if err == nil {
			defer in.stop()
			err = r.warm(ctx, in)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", sc, s, err)
		}
		instances[i] = in
	}
	for round := range p.rounds {
		log.Printf("%s: round %d of %d", sc, round+1, p.rounds)
		for i, s := range p.servers {
			got, err := r.measure(ctx, instances[i], p.duration)
			if err != nil {
				return nil, fmt.Errorf("%s: %s: %w", sc, s, err)
			}
			results[i] = result{s.name, append(results[i].samples, got)}
		}
	}
	return results, nil
}

func (r *rig) warm(ctx context.Context, in *instance) error {
	if _, err := runWrk(ctx, r.loadCore, in.site, warmUp); err != nil {
		return fmt.Errorf("warming up: %w", err)
	}
	return verifyReplies(ctx, in.site)
}

func (r *rig) measure(ctx context.Context, in *instance, d time.Duration) (sample, error) {
	before, err := takeReading(ctx, in)
	if err != nil {
		return sample{}, err
	}
	load, err := runWrk(ctx, r.loadCore, in.site, d)
	if err != nil {
		return sample{}, err
	}
	after, err := takeReading(ctx, in)
	if err != nil {
		return sample{}, err
	}
	return sample{
		perCPUSecond: float64(load.Requests) / (after.cpu - before.cpu).Seconds(),
		perSecond:    float64(load.Requests) / load.Elapsed.Seconds(),
		p99Millis:    load.P99.Seconds() * 1000,
		memoryMiB:    float64(after.pssKiB) / 1024,
	}, verifyOriginTraffic(in.scenario, load.Requests, after.served-before.served)
}

// A reading is the state of the counters on either side of a run.
type reading struct {
	usage

	served int
}

func takeReading(ctx context.Context, in *instance) (reading, error) {
	served, err := originServed(ctx, in.Origin)
	if err != nil {
		return reading{}, err
	}
	u, err := treeUsage(strconv.Itoa(in.pid))
	return reading{u, served}, err
}
