package main

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const warmUp = time.Second

// A rig is what every measurement shares: the origin and two cores.
type rig struct {
	origin      *instance
	serverCores cores // For the server under test alone.
	loadCores   cores // For the load, the origin and this process.
}

func newRig(ctx context.Context) (*rig, error) {
	serverCores, loadCores, err := twoCores()
	if err != nil {
		return nil, err
	}
	debug.SetGCPercent(800) // A collection holds up the open loop, and would count against the server.
	in, err := origin.start(ctx, loadCores, site{})
	if err != nil {
		return nil, fmt.Errorf("starting nginx with Lua (Debian package libnginx-mod-http-lua): %w", err)
	}
	return &rig{in, serverCores, loadCores}, nil
}

// shared is the same rig with both cores open to everything.
func (r *rig) shared() *rig {
	both := slices.Concat(r.serverCores, r.loadCores)
	return &rig{r.origin, both, both}
}

func (r *rig) close() { r.origin.stop() }

// load keeps a server as busy as it can.
func (r *rig) load(ctx context.Context, s site, d time.Duration) (_ totals, err error) {
	if s.Purging {
		storm, calm := context.WithCancel(ctx)
		var purging errgroup.Group
		purging.Go(func() error { return keepPurging(storm, s) })
		defer func() {
			calm()
			err = errors.Join(err, purging.Wait())
		}()
	}
	if s.TLS() {
		return runH2load(ctx, r.loadCores, s, d)
	}
	return runWrk(ctx, r.loadCores, s, d)
}

func (r *rig) warm(ctx context.Context, in *instance) error {
	// The load would not fill the cache in time: it has too many keys, or waits on nginx's cache lock.
	if in.Parts > 0 || in.requests != nil || in.Large() || in.Clients > 0 {
		if err := verifyReplies(ctx, in.site); err != nil {
			return fmt.Errorf("filling the cache: %w", err)
		}
	}
	if in.Keys > 0 && !in.Missing {
		if err := r.fillKeys(ctx, in.site); err != nil {
			return fmt.Errorf("filling the cache: %w", err)
		}
	}
	d := warmUp
	if in.Missing || in.Crowded { // So that the cache is full, and all are connected.
		d *= 10
	}
	if _, err := r.load(ctx, in.site, d); err != nil {
		return fmt.Errorf("warming up: %w", err)
	}
	if err := verifyRefusals(ctx, in.site); err != nil {
		return err
	}
	return verifyReplies(ctx, in.site)
}

func (r *rig) measure(ctx context.Context, in *instance, d time.Duration) (sample, error) {
	before, err := takeReading(ctx, in)
	if err != nil {
		return sample{}, err
	}
	load, err := r.load(ctx, in.site, d)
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
		p99Millis:    millis(load.P99),
		memoryMiB:    after.memoryMiB(),
		storeHits:    (after.storeHits - before.storeHits) / float64(load.Requests),
	}, verifyOriginTraffic(in.site, load.Requests, after.served-before.served)
}

// A reading is the state of the counters on either side of a run.
type reading struct {
	usage

	served    int
	storeHits float64
}

func takeReading(ctx context.Context, in *instance) (reading, error) {
	served, err := originServed(ctx, in.Origin)
	if err != nil {
		return reading{}, err
	}
	var storeHits float64
	if in.Store != "" {
		if storeHits, err = in.metric(ctx, "weir_store_hits_total"); err != nil {
			return reading{}, err
		}
	}
	u, err := in.usage()
	return reading{u, served, storeHits}, err
}
