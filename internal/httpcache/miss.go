package httpcache

import (
	"errors"
	"net/http"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/internal/exchange"
)

// miss fetches the response, or waits for the request that is fetching it.
func (r *read) miss(lastTurn bool) error {
	switch r.req.Haste {
	case exchange.NoWait:
		return r.delay()
	case exchange.Overdue:
		return r.answerFailure(exchange.ErrOverdue)
	}
	if r.req.Header.Lists("Cache-Control", "only-if-cached") {
		r.resp.Cache.Reason = string(oddRequest)
		return exchange.Refuse(http.StatusGatewayTimeout, "the request says only-if-cached, and nothing fresh is stored")
	}
	if !r.trimmed && r.req.Header.Lists("Cache-Control", "no-store") {
		return r.passWhole(oddRequest)
	}
	if lastTurn || r.entry != nil && (r.entry.Value.note != "" || r.entry.Value.askEachTime()) {
		return r.lead(nil)
	}
	r.learnSite()
	flight, leader := r.join()
	switch {
	case flight == nil:
		return errLookAgain
	case leader:
		return r.lead(flight)
	}
	return r.follow(flight)
}

func (r *read) join() (flight *cache.Flight[object], leader bool) {
	return r.store.cache.JoinWant(r.want())
}

func (r *read) delay() error {
	if r.tier == nil {
		return exchange.ErrWouldWait
	}
	return delay{r.tier, []cache.Want[object]{r.want()}}
}

// lead fetches for this read, and for the flight's waiters if there is a flight.
func (r *read) lead(flight *cache.Flight[object]) error {
	if found := r.askTier(flight); found != nil {
		if !r.canShare(&found.Value) {
			return errLookAgain
		}
		r.resp.Cache = exchange.CacheStatus{Outcome: exchange.Hit, TTL: int64(r.staleAt(found).Sub(r.now) / time.Second), Shared: true}
		return r.answerFetched(found)
	}
	f := fetch{read: *r, flight: flight} // a copy, or every read would be on the heap, hits too
	fetched, err := f.run()
	switch r.now, r.retried = f.now, f.retried; {
	case errors.Is(err, errNeedsWhole):
		return r.passWhole(reason(r.resp.Cache.Reason))
	case errors.Is(err, errLookAgain):
		r.resp.Discard()
		return err
	case err != nil:
		return r.answerFailure(err)
	case fetched == nil:
		return nil // the reply is passed on as it is
	}
	r.resp.Discard()
	return r.answerFetched(fetched)
}

// follow waits for another request's fetch.
func (r *read) follow(flight *cache.Flight[object]) error {
	fetched, err := r.await(flight)
	r.now = time.Now()
	theirs, unshared := errors.AsType[originFailure](err)
	switch {
	case errors.Is(err, errLookAgain):
		return err
	case unshared && theirs.class|r.class != 0 && !r.canServeStale():
		return r.lead(nil) // credentials may be what made the difference
	case err != nil:
		return r.answerFailure(err)
	case fetched == nil:
		return r.lead(nil)
	case !r.canShare(&fetched.Value):
		return errLookAgain
	}
	r.resp.Cache.Outcome = exchange.Coalesced
	return r.answerFetched(fetched)
}

// canShare reports whether what another request fetched will do for this one.
func (r *read) canShare(o *object) bool {
	commonFailure := r.trimmed && o.status >= http.StatusInternalServerError
	return o.note == "" && (commonFailure || !o.askEachTime()) && r.mismatch(o, r.req, r.class) == ""
}

func (r *read) await(flight *cache.Flight[object]) (*entry, error) {
	r.metrics.Coalesced.Add(1)
	r.metrics.Waiters.Add(1)
	defer r.metrics.Waiters.Add(-1)
	if _, err := exchange.Await(r.req.Client, flight.Done()); err != nil {
		return nil, err
	}
	return flight.Result()
}

// overtaken reports whether a purge has made a fetch useless to this read. So that a stream of purges
// cannot starve it, a read that has tried again settles for any fetch that began after it arrived.
func (r *read) overtaken(fetched *entry) bool {
	if !r.store.cache.Purged(fetched) || r.retried && fetched.Began >= r.arrived {
		return false
	}
	r.retried = true
	return true
}

// answerFetched answers with an entry that has just arrived.
func (r *read) answerFetched(fetched *entry) error {
	if r.overtaken(fetched) {
		return errLookAgain
	}
	r.entry = fetched
	if why := r.needsWhole(); why != "" {
		return r.passWhole(why)
	}
	r.answer()
	return nil
}

func (r *read) inRefreshWindow() bool {
	o := r.stored()
	return o != nil && time.Since(r.staleAt(r.entry)) < o.window(o.whileRevalidate, r.StaleWhileRevalidate)
}

func (r *read) canServeStale() bool {
	o := r.stored()
	return o != nil && o.status < http.StatusInternalServerError && !r.store.cache.Dropped(r.entry) &&
		max(time.Since(r.staleAt(r.entry)), 0) < o.window(o.ifError, r.StaleIfError)
}

// answerFailure answers with the stale copy if it may, and otherwise returns err.
func (r *read) answerFailure(err error) error {
	r.resp.Discard()
	r.resp.Cache.Outcome, r.resp.Cache.Reason = exchange.Pass, string(failed)
	if errors.Is(err, exchange.ErrClientGone) || !r.canServeStale() {
		return err
	}
	r.warn("serving a stale copy", r.req, err)
	r.resp.Cache.Outcome = exchange.Stale
	r.answer()
	r.resp.Degrade(exchange.DegradedStale)
	return nil
}
