package httpcache

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/internal/exchange"
)

// maxRefreshes bounds the fetches that no client waits for, and that no client's pace holds back.
const maxRefreshes = 1024

// refreshInBackground starts a fetch of the read's key, unless one is under way.
func (r *read) refreshInBackground() {
	if !r.mayRefresh() {
		return
	}
	flight, leader := r.join()
	if !leader {
		return
	}
	own := r.detached(r.req.Detach())
	own.key, own.entry = r.key, r.entry
	r.store.refreshing(func() {
		if err := own.refresh(flight); err != nil { // the next request tries again
			own.warn("cannot refresh a stale copy", own.req, err)
		}
	})
}

func (r *read) mayRefresh() bool {
	return !r.store.cache.Flying(r.key) && r.store.refreshes.Load() < maxRefreshes
}

func (s *Store) refreshing(work func()) {
	s.refreshes.Add(1)
	s.background(func() {
		defer s.refreshes.Add(-1)
		work()
	})
}

// detached returns a read that only the store waits for.
func (s *Stage) detached(req *exchange.Request) *read {
	req.Client = exchange.Until{Context: s.store.open}
	req.Header.Del("Range")
	return &read{Stage: s, req: req, resp: new(exchange.Response), class: s.classOf(req), now: time.Now()}
}

// refresh leads a flight for the sake of the store. It fails if the reply is not stored.
func (r *read) refresh(flight *cache.Flight[object]) error {
	defer r.resp.Discard()
	err := r.fetchFor(flight)
	if why := r.resp.Cache.Reason; why != "" && err == nil {
		return errors.New("the reply cannot be stored: " + why)
	}
	return err
}

func (r *read) fetchFor(flight *cache.Flight[object]) error {
	if r.askTier(flight) != nil {
		return nil
	}
	f := fetch{read: *r, flight: flight}
	_, err := f.run()
	return err
}

// Refresh fetches a request's response unless it is fresh or on its way. It does so on each host that has a
// copy, or else on the one that clients have last used.
func (s *Stage) Refresh(ctx context.Context, req *exchange.Request) error {
	sites := append([]*exchange.Request{req}, s.store.sites.of(s.routeTag)...)
	var faults []error
	for i, site := range sites {
		r := s.onSite(site, req)
		r.req.Client = exchange.Until{Context: ctx}
		if s.batch == nil {
			r.find(r.policy.key(r.req))
		}
		if r.entry != nil || i == len(sites)-1 && faults == nil {
			faults = append(faults, r.refetch())
		}
	}
	return errors.Join(faults...)
}

// refetch fails only if the origin does. Any other reply has settled what the cache is to hold.
func (r *read) refetch() (err error) {
	defer r.resp.Discard()
	if r.batch != nil {
		err = r.runBatch()
	} else if _, outcome := r.freshness(); outcome != exchange.Hit {
		if flight, leader := r.join(); leader {
			err = r.fetchFor(flight)
		}
	}
	if errors.Is(err, errNeedsWhole) {
		return nil
	}
	if err == nil && (r.resp.Status >= http.StatusInternalServerError || r.resp.Degraded != "") {
		return errors.New("the backend has failed")
	}
	return err
}
