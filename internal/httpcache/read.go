package httpcache

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/template"
)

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
			if r.stored() != nil && r.entry.Value.edition != r.edition {
				r.adopt()
			}
			return
		}
		key = r.req.Scratch.Join(key, more)
		if len(r.entry.Value.vary) > 0 {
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

// freshness returns how long the entry stays fresh, and how it may answer without a fetch, if it may.
func (r *read) freshness() (left time.Duration, outcome exchange.Outcome) {
	o := r.stored()
	if o == nil {
		return 0, exchange.NoOutcome
	}
	if r.now.Before(o.born) { // or a response with no lifetime would be fresh for an earlier request
		r.now = o.born
	}
	left = r.staleAt(r.entry).Sub(r.now)
	if _, purged := r.entry.SoftPurged(); left > 0 && !purged {
		return left, exchange.Hit
	}
	if max(-left, 0) >= o.window(o.whileRevalidate, r.StaleWhileRevalidate) {
		r.resp.Cache.Forward = "stale"
		return 0, exchange.NoOutcome
	}
	return min(left, 0) - time.Second, exchange.Stale
}

// answerFromStore answers without waiting for the origin, if the entry allows that.
func (r *read) answerFromStore() bool {
	left, outcome := r.freshness()
	switch outcome {
	case exchange.NoOutcome:
		return false
	case exchange.Stale:
		r.refreshInBackground()
	}
	r.resp.Cache = exchange.CacheStatus{Outcome: outcome, TTL: int64(left / time.Second)}
	r.answer()
	return true
}

// passWhole sends the request as the client made it, and keeps the reply out of the cache.
func (r *read) passWhole(why reason) error {
	r.resp.Discard()
	r.resp.Cache = exchange.CacheStatus{Outcome: exchange.Pass, Forward: "bypass", Reason: string(why)}
	return r.forward(r.req, r.resp)
}

// adopt takes over an entry from before a reload or a switch, when it may have belonged to another route. It must
// pass this route's valid, and the purges since its fetch began apply to this route's tags too.
func (r *read) adopt() {
	old := r.entry
	e := &entry{Value: old.Value, Tags: slices.Concat(r.requestTags(r.req), old.Tags), Began: old.Began}
	slices.Sort(e.Tags)
	e.Tags, e.Value.edition, e.Size = slices.Compact(e.Tags), r.edition, e.Value.size()
	e.Until = r.keepUntil(e, r.now)
	valid, key := true, strings.Clone(r.key)
	if o := &e.Value; r.Valid.IsSet() && o.status/100 == 2 && r.batch == nil {
		valid, _ = r.Valid.Holds(template.Subject{Status: o.status, Header: o.header, Body: o.body.Plain()})
	}
	r.entry = e
	if valid && !r.store.cache.Dropped(e) {
		r.store.cache.Put(key, e, old)
		return
	}
	r.store.cache.Remove(key, old)
	r.entry = nil
}
