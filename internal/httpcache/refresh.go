package httpcache

import (
	"errors"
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
	req.Client = storeClient{s.store}
	req.Header.Del("Range")
	return &read{Stage: s, req: req, resp: new(exchange.Response), class: s.classOf(req), now: time.Now()}
}

// refresh leads a flight for the sake of the store. It fails if the reply is not stored.
func (r *read) refresh(flight *cache.Flight[object]) error {
	defer r.resp.Discard()
	if r.askTier(flight) != nil {
		return nil
	}
	f := fetch{read: *r, flight: flight}
	_, err := f.run()
	if why := r.resp.Cache.Reason; why != "" && err == nil {
		return errors.New("the reply cannot be stored: " + why)
	}
	return err
}
