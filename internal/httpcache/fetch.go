package httpcache

import (
	"errors"
	"net/http"
	"slices"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/internal/exchange"
)

// A fetch asks the origin on behalf of a read, and decides who may have the reply. It runs on the
// leading read's goroutine but never touches that client's connection until the reply has proved to
// be for that client alone, so a client that is slow or leaves costs the waiters nothing.
type fetch struct {
	read
	flight *cache.Flight[object] // nil if no one may wait for it
	began  cache.Stamp

	whole      bool    // it asks for the whole response, whatever the client asked for
	validating *object // the stale response that a 304 would confirm
	confirmed  bool    // and did
	terms      terms
	why        reason // the reply is not stored
}

var (
	// errNeedsWhole says that the reply to a trimmed request will not do for the client.
	errNeedsWhole = errors.New("the origin must see the whole request")
	// errUnshared says that the origin answered with an error of its own, which is not for waiters.
	errUnshared = errors.New("the origin answered with an error")
	errAskAgain = errors.New("ask again")

	errStrayNotModified = &exchange.Error{
		Status: 502, Code: "http_protocol_error", Detail: "the backend answered 304 to a request without conditions",
	}
)

// run returns the entry that the reply has become, or nil if the reply is in the response, to be
// passed on as it is.
func (f *fetch) run() (fetched *entry, err error) {
	defer func() { f.flight.Land(nil, waitersError(err)) }() // unless it has landed with something better
	defer exchange.Recover(&err)

	// On a cold key the client's conditions and range go along, since most such replies cannot be stored
	// anyway. If this one can, the whole is fetched next.
	f.validating = f.stored()
	f.whole = f.validating != nil || f.trimmed && f.entry == nil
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
	if errors.Is(err, errNeedsWhole) || errors.Is(err, exchange.ErrClientGone) {
		return nil
	}
	return err
}

// ask sends the request and judges the reply's header.
func (f *fetch) ask() error {
	resp := f.resp
	f.began, f.confirmed = f.store.cache.Now(), false
	if f.validating != nil && f.store.cache.Dropped(f.entry) {
		f.validating = nil
	}
	ask := asking{class: f.class, trimmed: f.trimmed, sent: f.now}
	f.req.Shared = f.flight != nil && f.req.Client != storeClient{f.store}
	err := f.origin.Serve(f.outbound(f.req, f.whole, f.validating), resp)
	f.req.Shared, f.now = false, resp.Arrived
	if ask.arrived = f.now; err != nil {
		return err
	}

	status := resp.Status
	if f.whole && status == http.StatusNotModified {
		stored := f.validating
		if f.validating = nil; stored == nil {
			return errStrayNotModified
		}
		if !stored.confirmedBy(resp.Header) {
			return errAskAgain
		}
		resp.Body.Discard()
		resp.Status, resp.Reason, resp.Header = stored.status, stored.phrase, stored.updated(resp.Header)
		resp.Cache.Status, status, f.confirmed = status, stored.status, true
	} else if f.isPart() && status/100 < 4 && f.req.Method != http.MethodHead || status == http.StatusNotModified {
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

// isPart reports whether the reply is less than a whole response.
func (f *fetch) isPart() bool {
	return f.resp.Status == http.StatusNotModified || f.resp.Status == http.StatusPartialContent ||
		!f.whole && f.req.Method == http.MethodHead
}

// decide settles the reply's fate.
func (f *fetch) decide() (*entry, error) {
	failure := f.resp.Status >= http.StatusInternalServerError
	switch {
	case failure && f.canServeStale():
		f.resp.Cache.Status = f.resp.Status
		return nil, errUnshared
	case f.trimmed && f.why.personal():
		f.land()
		return nil, f.goWhole(f.why)
	case f.isPart():
		return nil, f.decidePart()
	}
	if err := f.validate(); err != nil {
		return nil, err
	}
	switch {
	case f.why == "" || failure && f.trimmed && f.flight != nil && f.why == noFreshness:
		return f.collect() // an error that no client's details went into is shared, though not stored
	case f.confirmed:
		f.land()
		return f.collect()
	}
	f.land()
	return nil, f.relay()
}

func (f *fetch) decidePart() error {
	if f.why != "" {
		f.land()
	} else if f.why = partial; f.flight != nil && !f.whole && !f.terms.askEachTime() {
		f.whole = true
		return errAskAgain
	}
	return f.relay()
}

// land lets the waiters go their own ways, and leaves a note so that later requests do too. A passing
// failure leaves none, and a refusal of one client does not displace what the others use.
func (f *fetch) land() {
	status := f.resp.Status
	switch {
	case status >= http.StatusInternalServerError:
		f.flight.Land(nil, errUnshared)
	case f.why == noRoom, f.stored() != nil && status >= http.StatusBadRequest && status != http.StatusNotFound && status != http.StatusGone:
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
		f.whole, f.validating = false, nil // or a seek in a large file would fetch all of it
		return errAskAgain
	}
	resp.Header = slices.DeleteFunc(resp.Header, isForWeir)
	f.addVary(&resp.Header)
	resp.Cache.Outcome, resp.Cache.Reason = exchange.Pass, string(f.why)
	if f.whole && resp.Status/100 == 2 && notModified(req.Header, resp.Header) {
		makeNotModified(resp)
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
	}
	return names
}
