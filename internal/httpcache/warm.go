package httpcache

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
)

const (
	warmEvery   = 100 * time.Millisecond
	maxWarmWait = 10 * time.Second // after failures
	warmAtOnce  = 8
)

// A Warmer keeps some responses fresh, so that no client misses on them.
type Warmer struct {
	targets []warmTarget
	slots   chan struct{}
}

type warmTarget struct {
	stage *Stage
	req   *exchange.Request
	bare  bool
}

// Add makes the warmer look after a request, which has matched the stage's pattern. With bare, it also
// looks after the same target on the hosts that clients turn out to use. The stage must not be
// serving yet.
func (w *Warmer) Add(stage *Stage, req *exchange.Request, bare bool) {
	req.Target = stage.KeyedTarget(req)
	if bare {
		stage.warmPaths = append(stage.warmPaths, req.Target)
	}
	w.targets = append(w.targets, warmTarget{stage, req, bare})
}

// Start begins warming until ctx ends. The channel is closed once each response has been tried.
func (w *Warmer) Start(ctx context.Context) <-chan struct{} {
	w.slots = make(chan struct{}, warmAtOnce)
	var first sync.WaitGroup
	for _, t := range w.targets {
		first.Add(1)
		t.stage.store.background(func() { w.keepWarm(ctx, t, sync.OnceFunc(first.Done)) })
	}
	tried := make(chan struct{})
	go func() {
		first.Wait()
		close(tried)
	}()
	return tried
}

func (w *Warmer) keepWarm(ctx context.Context, t warmTarget, tried func()) {
	defer tried()
	type retry struct {
		at   time.Time
		wait time.Duration
	}
	retries := map[*exchange.Request]retry{}
	for tick := time.Tick(warmEvery); ; {
		requests := []*exchange.Request{t.req}
		if t.bare {
			requests = append(requests, t.stage.store.sites.of(t.stage.routeTag+t.req.Target)...)
		}
		failing := map[*exchange.Request]retry{}
		for _, req := range requests {
			if last := retries[req]; time.Now().Before(last.at) {
				failing[req] = last
			} else if err := w.warm(ctx, t.stage.onSite(req, t.req)); err != nil && ctx.Err() == nil {
				if last.wait == 0 {
					slog.Warn("cannot warm", "host", req.Host, "path", req.Path(), "error", err)
				}
				wait := min(max(2*last.wait, 500*time.Millisecond), maxWarmWait)
				failing[req] = retry{time.Now().Add(wait), wait}
			}
		}
		retries = failing
		tried()
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

// warm fetches the read's response if it is missing, or in the last third of its lifetime.
func (w *Warmer) warm(ctx context.Context, r *read) error {
	r.find(r.policy.key(r.req))
	if o := r.stored(); o != nil {
		staleAt := r.staleAt(r.entry)
		if staleAt.Sub(r.now) > staleAt.Sub(o.born)/3 {
			return nil
		}
	}
	select {
	case w.slots <- struct{}{}:
		defer func() { <-w.slots }()
	case <-ctx.Done():
		return nil
	}
	flight, leader := r.join()
	if !leader {
		return nil
	}
	if err := r.refresh(flight); err != nil {
		return err
	}
	r.find(r.key)
	if r.stored() != nil && !r.staleAt(r.entry).After(time.Now()) {
		return errNeverFresh
	}
	return nil
}

var errNeverFresh = errors.New("the reply is stale when it arrives")
