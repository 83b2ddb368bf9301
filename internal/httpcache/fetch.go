package httpcache

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/internal/exchange"
)

// A fetch asks the origin on behalf of a read, and decides who may have the reply. It runs on the
// leading read's goroutine, but sends that client only interim responses while others depend on it, so
// a client that is slow or leaves costs the waiters nothing.
type fetch struct {
	read
	flight *cache.Flight[object] // nil if no one may wait for it
	began  cache.Stamp

	whole      bool    // it asks for the whole response, whatever the client asked for
	validating *object // the stale response that a 304 would confirm
	confirmed  bool    // and did
	ranged     bool    // it has fallen back on the client's range, and does not ask for the whole again
	terms      terms
	why        reason // the reply is not stored
}

var (
	// errNeedsWhole says that the reply to a trimmed request will not do for the client.
	errNeedsWhole = errors.New("the origin must see the whole request")
	errAskAgain   = errors.New("ask again")

	errStrayNotModified = &exchange.Error{
		Status: 502, Code: "http_protocol_error", Detail: "the backend answered 304 to a request without conditions",
	}
)

// An originFailure is a 5xx whose body may be about the client that asked. Others get only its status.
type originFailure struct {
	status     int
	class      class
	retryAfter string
}

func (f *fetch) failure() originFailure {
	return originFailure{f.resp.Status, f.class, strings.Clone(f.resp.Header.Get("Retry-After"))}
}

func (o originFailure) Error() string { return "the backend answered " + strconv.Itoa(o.status) }

func (o originFailure) Unwrap() error {
	return &exchange.Error{Status: o.status, Code: "destination_unavailable", Detail: o.Error(), RetryAfter: o.retryAfter}
}

// run returns the entry that the reply has become, or nil if the reply is in the response, to be
// passed on as it is.
func (f *fetch) run() (fetched *entry, err error) {
	defer func() { f.flight.Land(nil, waitersError(err)) }() // unless it has landed with something better
	defer exchange.Recover(&err)

	// On a cold key the client's conditions and range go along, since most such replies cannot be stored
	// anyway. If this one can, the whole is fetched next.
	f.whole = f.stored() != nil || f.trimmed && f.entry == nil
	if o := f.stored(); o != nil && (o.askedBy == 0 || o.askedBy == f.fingerprint()) {
		f.validating = o
	}
	for {
		if err = f.ask(); err == nil {
			fetched, err = f.decide()
		}
		if !errors.Is(err, errAskAgain) {
			return fetched, err
		}
		f.resp.Discard()
	}
}

// waitersError returns the failure that a flight's waiters share with its leader.
func waitersError(err error) error {
	switch {
	case errors.Is(err, errNeedsWhole):
		return nil
	case errors.Is(err, exchange.ErrClientGone): // before the request was sent, so one of them takes over
		return errLookAgain
	}
	return err
}

// ask sends the request and judges the reply's header.
func (f *fetch) ask() error {
	resp := f.resp
	f.began, f.confirmed = f.store.cache.Now(), false
	ask := asking{class: f.class, trimmed: f.trimmed, sent: f.now}
	_, own := f.req.Client.(exchange.Until)
	f.req.Shared = f.flight != nil && !own
	err := f.origin.Serve(f.outbound(f.req, f.whole, f.validating), resp)
	f.req.Shared, f.now = false, resp.Arrived
	ask.arrived = f.now
	if err != nil {
		return err
	}

	status := resp.Status
	if f.whole && status == http.StatusNotModified {
		stored := f.validating
		f.validating = nil
		if stored == nil {
			return errStrayNotModified
		}
		if !stored.confirmedBy(resp.Header) || f.store.cache.Dropped(f.entry) {
			return errAskAgain
		}
		resp.Body.Discard()
		resp.Status, resp.Reason, resp.Header = stored.status, stored.phrase, stored.updated(resp.Header)
		resp.Cache.Status, status, f.confirmed = status, stored.status, true
	} else if status == http.StatusNotModified || status == http.StatusPartialContent {
		status = http.StatusOK // what the whole response would have
	}
	f.terms, f.why = judge(status, resp.Header, ask)
	switch {
	case f.why != "":
	case f.terms.lifetime == unset && f.lifetimeFor(status) == 0:
		f.why = noFreshness
	case wholeLength(resp) > f.store.maxObject.Load():
		f.why = tooLarge
	}
	return nil
}

// isPart reports whether the reply may be less than the whole response, or shaped by what is not keyed.
func (f *fetch) isPart() bool {
	status, header := f.resp.Status, f.req.Header
	return status == http.StatusNotModified || status == http.StatusPartialContent || !f.whole &&
		(f.req.Method == http.MethodHead || header.Has("Range") || f.trimmed && slices.ContainsFunc(header, exchange.Field.AsksForPart))
}

// decide settles the reply's fate.
func (f *fetch) decide() (*entry, error) {
	failure := f.resp.Status >= http.StatusInternalServerError
	switch {
	case failure && f.canServeStale():
		f.resp.Cache.Status = f.resp.Status
		return nil, f.failure()
	case f.why != "" && f.resp.Status < http.StatusBadRequest && !f.confirmed && !f.isPart() && f.hasGoodCopy():
		return f.supersede()
	case f.trimmed && f.why.personal():
		f.land()
		return nil, f.goWhole(f.why)
	case f.isPart():
		return nil, f.decidePart()
	case failure && f.why == "" && f.inRefreshWindow():
		f.why = badStatus // the copy is still good
	}
	// An error that no client's details went into is shared, though it is not stored.
	shared := f.why == "" || failure && f.trimmed && f.flight != nil && (f.why == noFreshness || f.why == expired)
	if !shared {
		f.land()
	}
	if shared || f.confirmed || f.mustCheck() {
		return f.collect()
	}
	return nil, f.relay()
}

func (f *fetch) hasGoodCopy() bool { return f.canServeStale() || f.inRefreshWindow() }

// supersede handles a reply that cannot be stored, to a key that has a good copy. The copy gives way to
// a note only once the reply has proved whole and valid.
func (f *fetch) supersede() (fetched *entry, err error) {
	f.flight.Land(nil, nil)
	f.flight = nil
	why := f.why
	if f.mustCheck() || why != eventStream && why != hasTrailers {
		if fetched, err = f.collect(); err == nil && fetched != nil {
			f.leaveNote()
		}
	} else {
		err = f.relay()
	}
	if err == nil && f.trimmed && why.personal() {
		return nil, f.goWhole(why)
	}
	return fetched, err
}

func (f *fetch) decidePart() error {
	status := f.resp.Status
	switch {
	case status == http.StatusRequestedRangeNotSatisfiable, status == http.StatusNotModified && f.why == noFreshness:
		f.why = partial // it says nothing about the whole
		f.land()
	case f.why != "":
		f.land()
	case !f.whole && !f.ranged && !f.terms.askEachTime() && (f.entry == nil || f.entry.Value.note.passing()):
		f.whole = true
		return errAskAgain
	default:
		f.why = partial
	}
	return f.relay()
}

// land lets the waiters go their own ways, and leaves a note so that later requests do too. A passing
// failure leaves none, and a refusal of one client does not displace what the others use.
func (f *fetch) land() {
	status := f.resp.Status
	switch {
	case status >= http.StatusInternalServerError:
		f.flight.Land(nil, f.failure())
	case f.stored() != nil && status >= http.StatusBadRequest && status != http.StatusNotFound && status != http.StatusGone:
		f.flight.Land(nil, nil)
	default:
		f.flight.Land(f.leaveNote(), nil)
	}
	f.flight = nil
}

func (f *fetch) goWhole(why reason) error {
	f.resp.Cache.Reason = string(why)
	return errNeedsWhole
}

// relay readies a reply that is not stored for the one client that it goes to.
func (f *fetch) relay() error {
	req, resp := f.req, f.resp
	if f.withholds(req, f.dependsOn()) {
		return f.goWhole(variesOnHidden)
	}
	if f.whole && resp.Status == http.StatusOK && f.why != "" && req.Header.Has("Range") {
		f.whole, f.validating, f.ranged = false, nil, true // or a seek in a large file would fetch all of it
		return errAskAgain
	}
	resp.Header = slices.DeleteFunc(resp.Header, isForWeir)
	f.addVary(req, &resp.Header)
	resp.Cache.Outcome, resp.Cache.Reason = exchange.Pass, string(f.why)
	if f.whole {
		AnswerCondition(req, resp)
	}
	return nil
}

// dependsOn returns the request fields that might have made the origin answer a trimmed request
// otherwise. A refusal or a detour may be for want of a session, though it does not say so.
func (f *fetch) dependsOn() []string {
	if !f.trimmed {
		return nil
	}
	names := varyNames(f.resp.Header)
	switch f.resp.Status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect:
		names = append(names, "cookie")
		if f.req.Credential != "" {
			names = append(names, strings.ToLower(f.req.Credential))
		}
	}
	return names
}
