package httpcache

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
)

const (
	warmEvery   = 100 * time.Millisecond
	maxWarmWait = 10 * time.Second // after failures
	warmAtOnce  = 8
	maxSites    = 8
)

// sites remembers under which hosts clients ask for each warm path, since a host is part of a key and
// a bare path does not name one.
type sites struct {
	mu     sync.Mutex
	byPath map[string][]*exchange.Request // the latest last; never changed in place
}

func (s *sites) of(path string) []*exchange.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byPath[path]
}

func (s *sites) add(path string, req *exchange.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byPath == nil {
		s.byPath = map[string][]*exchange.Request{}
	}
	others := slices.DeleteFunc(slices.Clone(s.byPath[path]), func(known *exchange.Request) bool {
		return known.Scheme == req.Scheme && known.Host == req.Host && known.Site == req.Site
	})
	s.byPath[path] = append(others[max(0, len(others)-maxSites+1):], req)
}

// learnSite notes the host of a request that has missed on a warm path.
func (r *read) learnSite() {
	if len(r.warmPaths) == 0 {
		return
	}
	if i := slices.Index(r.warmPaths, r.KeyedTarget(r.req)); i >= 0 {
		site := r.req.Detach()
		site.Target, site.IP, site.ID, site.Params, site.Claims, site.Credential = r.warmPaths[i], "", "", nil, "", ""
		site.Header = slices.DeleteFunc(site.Header, func(f exchange.Field) bool { return !describesSite(f) }).Clone()
		r.store.sites.add(r.routeTag+site.Target, site)
	}
}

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

// read returns the target's read on a site, which may have been learned under another pattern.
func (t warmTarget) read(site *exchange.Request) *read {
	req := site.Detach()
	req.Params = t.req.Params
	return t.stage.detached(req)
}

// Add makes the warmer look after a request, which has matched the stage's pattern. With bare, it also
// looks after the same target on the hosts that clients turn out to use. The stage must not be
// serving yet.
func (w *Warmer) Add(stage *Stage, req *exchange.Request, bare bool) {
	if req.Target = stage.KeyedTarget(req); bare {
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
			} else if err := w.warm(ctx, t.read(req)); err != nil && ctx.Err() == nil {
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
	if r.find(r.key); r.stored() != nil && !r.staleAt(r.entry).After(time.Now()) {
		return errNeverFresh
	}
	return nil
}

var errNeverFresh = errors.New("the reply is stale when it arrives")
