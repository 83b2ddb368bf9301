// Package httpcache is a shared HTTP cache (RFC 9111) on top of package cache.
//
// The rules are plain functions over headers. A Stage applies them to one route: stage.go is the
// client's side of a read, and fetch.go is the origin's.
package httpcache

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/metrics"
)

// A Route is what a Stage needs to know of its route.
type Route struct {
	Name   string
	Cache  config.RouteCache
	Params []string // of the pattern that the stage serves
	Origin exchange.Handler
	// OriginIdentity changes when the origin's content does, and with it every key.
	OriginIdentity string
	Compressor     *compress.Compressor
	Metrics        *metrics.Route
	// Warn reports a failure that no client sees.
	Warn func(message string, req *exchange.Request, err error)
}

// A Stage answers a route's requests from the store where it can, and from the origin otherwise.
type Stage struct {
	policy
	store      *Store
	origin     exchange.Handler
	compressor *compress.Compressor
	metrics    *metrics.Route
	warn       func(string, *exchange.Request, error)
}

// NewStage returns the stage for one pattern of a route.
func NewStage(store *Store, r Route) *Stage {
	return &Stage{newPolicy(r.Name, r.Cache, r.Params, r.OriginIdentity), store, r.Origin, r.Compressor, r.Metrics, r.Warn}
}

// Serve answers a request.
func (s *Stage) Serve(req *exchange.Request, resp *exchange.Response) error {
	if !req.IsRead() {
		err := s.forward(req, resp)
		if err == nil && !req.IsSafe() && resp.Status < http.StatusBadRequest {
			s.invalidate(req, resp)
		}
		return err
	}
	r := read{Stage: s, req: req, resp: resp, class: s.classOf(req), now: req.Start}
	if why := s.excludes(req, r.class); why != "" {
		return r.passWhole(why)
	}
	return r.run()
}

// A read is one GET or HEAD on its way through the cache.
type read struct {
	*Stage
	req   *exchange.Request
	resp  *exchange.Response
	class class
	now   time.Time

	key   string
	entry *entry // what the key holds for this request, if anything

	arrived cache.Stamp
	retried bool // a purge has overtaken a fetch that this read waited for
}

// maxTurns bounds how often a read looks again after a fetch that was not for it. Then it goes alone.
const maxTurns = 6

// run is the life of a read.
func (r *read) run() error {
	r.arrived = r.store.cache.Now()
	base := r.policy.key(r.req)
	for turn := 1; ; turn++ {
		r.find(base)
		if why := r.needsWhole(); why != "" {
			return r.passWhole(why)
		}
		if r.answerFromStore() {
			return nil
		}
		if err := r.miss(turn >= maxTurns); !errors.Is(err, errLookAgain) {
			return err
		}
		r.now = time.Now()
	}
}

var errLookAgain = errors.New("look again")

// find follows the variants of a key to this request's own.
func (r *read) find(key string) {
	r.resp.Cache = exchange.CacheStatus{Outcome: exchange.Pass, Forward: "uri-miss"}
	for {
		r.key, r.entry = key, r.store.cache.Get(key)
		if r.entry == nil {
			return
		}
		more := r.mismatch(&r.entry.Value, r.req, r.class)
		if more == "" {
			if r.stored() != nil && r.entry.Value.tagging != r.tagging {
				r.retag()
			}
			return
		}
		if key = r.req.Scratch.Join(key, more); len(r.entry.Value.vary) > 0 {
			r.resp.Cache.Forward = "vary-miss"
		}
	}
}

// stored returns the response that the key holds, fresh or not, or nil.
func (r *read) stored() *object {
	if r.entry == nil || r.entry.Value.note != "" {
		return nil
	}
	return &r.entry.Value
}

// needsWhole returns why a trimmed fetch is known not to do for this request, if it is.
func (r *read) needsWhole() reason {
	switch {
	case !r.trimmed || r.entry == nil:
		return ""
	case r.entry.Value.note.personal():
		return r.entry.Value.note
	case r.withholds(r.req, r.entry.Value.vary):
		return variesOnHidden
	}
	return ""
}

// answerFromStore answers without waiting for the origin, if the entry allows that.
func (r *read) answerFromStore() bool {
	o := r.stored()
	if o == nil {
		return false
	}
	if r.now.Before(o.born) { // or a response with no lifetime would be fresh for an earlier request
		r.now = o.born
	}
	left, outcome := r.staleAt(r.entry).Sub(r.now), exchange.Hit
	if _, purged := r.entry.SoftPurged(); left <= 0 || purged {
		if max(-left, 0) >= o.window(o.whileRevalidate, r.StaleWhileRevalidate) {
			r.resp.Cache.Forward = "stale"
			return false
		}
		r.refreshInBackground()
		left, outcome = min(left, 0)-time.Second, exchange.Stale
	}
	r.resp.Cache = exchange.CacheStatus{Outcome: outcome, TTL: int64(left / time.Second)}
	r.answer()
	return true
}

// miss fetches the response, or waits for the request that is fetching it.
func (r *read) miss(lastTurn bool) error {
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
	r.key = strings.Clone(r.key)
	var tags []string
	if r.stored() != nil {
		tags = r.entry.Tags
	} else {
		tags = r.requestTags(r.req)
	}
	return r.store.cache.Join(r.key, r.entry, tags)
}

// lead fetches for this read, and for the flight's waiters if there is a flight.
func (r *read) lead(flight *cache.Flight[object]) error {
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
	for tick := time.Tick(500 * time.Millisecond); ; {
		select {
		case <-flight.Done():
			return flight.Result()
		case <-tick:
			if r.req.Client != nil && r.req.Client.Gone() {
				return nil, exchange.ErrClientGone
			}
		}
	}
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
	r.resp.Header.Add("Weir-Degraded", "stale")
	return nil
}

// passWhole sends the request as the client made it, and keeps the reply out of the cache.
func (r *read) passWhole(why reason) error {
	r.resp.Discard()
	r.resp.Cache = exchange.CacheStatus{Outcome: exchange.Pass, Forward: "bypass", Reason: string(why)}
	return r.forward(r.req, r.resp)
}

func (s *Stage) forward(req *exchange.Request, resp *exchange.Response) error {
	err := s.origin.Serve(req, resp)
	if !s.Off {
		resp.Header = slices.DeleteFunc(resp.Header, isForWeir)
	}
	return err
}
