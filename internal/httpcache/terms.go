package httpcache

import (
	"net/http"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
)

// A reason says why a reply is not stored. The same word is in Cache-Status and in the access log.
type reason string

const (
	// The route or the request keeps the cache out.
	cacheOff       reason = "cache-off"
	bypassed       reason = "bypass"
	oddRequest     reason = "request"
	hasCredentials reason = "authorization"
	// The reply is for one client.
	setsCookie     reason = "set-cookie"
	isPrivate      reason = "private"
	noStore        reason = "no-store"
	variesOnAll    reason = "vary-star"
	variesOnHidden reason = "vary-withheld"
	// The reply is of no use later.
	noFreshness reason = "no-freshness"
	expired     reason = "expired"
	badStatus   reason = "status"
	partial     reason = "partial"
	eventStream reason = "event-stream"
	hasTrailers reason = "trailers"
	notABatch   reason = "not-a-batch"
	tooLarge    reason = "too-large"
	tooSlow     reason = "too-slow"
	noRoom      reason = "no-room"
	failed      reason = "error"
)

// personal reports whether the reply was made for the client that asked, and for no other.
func (r reason) personal() bool {
	return r == setsCookie || r == isPrivate || r == noStore || r == variesOnAll
}

// passing reports whether a key with this note may well have a reply that can be stored next time.
func (r reason) passing() bool { return r == noFreshness || r == badStatus || r == partial }

// terms are what a reply's header says about its reuse.
type terms struct {
	born     time.Time     // when its age was zero
	lifetime time.Duration // unset if the origin is silent

	whileRevalidate, ifError time.Duration // the origin's stale windows, or unset
	neverStale               bool
	statedWindowsOnly        bool // the route's stale windows do not apply
	public                   bool // it may answer a request with Authorization (RFC 9111, 3.5)
}

// An asking is what matters of the request that a reply answers.
type asking struct {
	class         class
	trimmed       bool
	sent, arrived time.Time
}

// A class is the credentials that a request carries outside its key.
type class uint8

const (
	withCookie class = 1 << iota
	withAuthorization
)

// judge decides whether a shared cache may store a reply (RFC 9111, 3), and on what terms. A reply
// with no freshness of its own passes: whether it is stored is for the route to say.
func judge(status int, header exchange.Header, ask asking) (terms, reason) {
	d := parseDirectives(header, "Cache-Control")
	targeted := parseDirectives(header, "CDN-Cache-Control")
	none := terms{born: ask.arrived}
	switch { // no other field overrides these
	case header.Has("Set-Cookie") || header.Has("Set-Cookie2"):
		return none, setsCookie
	case d.private || targeted.private:
		return none, isPrivate
	case d.noStore || targeted.noStore || header.Lists("Surrogate-Control", "no-store"):
		return none, noStore
	case header.Lists("Vary", "*"):
		return none, variesOnAll
	case header.IsEventStream():
		return none, eventStream
	case header.Has("Trailer"):
		return none, hasTrailers
	}

	age, expires := initialAge(header, ask), expiresAfter(header, ask.arrived)
	if targeted != noDirectives { // RFC 9213, 2.2
		d, expires = targeted, unset
	} else if d == noDirectives && expires == unset {
		d.noCache = header.Lists("Pragma", "no-cache")
	}
	t := terms{
		lifetime:          d.lifetime(expires),
		whileRevalidate:   d.whileRevalidate,
		ifError:           d.ifError,
		neverStale:        d.mustRevalidate || d.proxyRevalidate || d.noCache,
		statedWindowsOnly: d.sharedMaxAge != unset, // it implies proxy-revalidate
		public:            d.public || d.mustRevalidate || d.sharedMaxAge != unset,
	}
	if accel := accelExpires(header, ask.arrived); accel != unset && targeted.lifetime(unset) == unset {
		if accel == 0 {
			return none, expired
		}
		t.lifetime, t.neverStale, t.statedWindowsOnly = accel+age, d.mustRevalidate || d.proxyRevalidate, false
	}
	t.born = ask.arrived
	if t.lifetime != unset {
		t.born = t.born.Add(-age)
	}
	// Pages made for one user often say only max-age=0. They must not stand in for another's.
	t.statedWindowsOnly = t.statedWindowsOnly || t.lifetime == 0 && !ask.trimmed && !d.public

	switch {
	case ask.class&withAuthorization != 0 && !t.public:
		return t, hasCredentials
	case !storableStatus(status) || d.mustUnderstand && http.StatusText(status) == "":
		return t, badStatus
	case t.lifetime == 0 && !t.usableStale() && !canValidate(header):
		return t, expired
	}
	return t, ""
}

func (d directives) lifetime(expires time.Duration) time.Duration {
	switch {
	case d.noCache:
		return 0
	case d.sharedMaxAge != unset:
		return d.sharedMaxAge
	case d.maxAge != unset:
		return d.maxAge
	}
	return expires
}

func (t *terms) usableStale() bool { return !t.neverStale && max(t.whileRevalidate, t.ifError) > 0 }

// askEachTime reports whether every request needs the origin's word, so that none gains by waiting
// for another's fetch.
func (t *terms) askEachTime() bool {
	return t.lifetime == 0 && (t.neverStale || t.whileRevalidate <= 0)
}

func canValidate(header exchange.Header) bool {
	return header.Has("ETag") || header.Has("Last-Modified")
}

// storableStatus rules out the statuses that answer a request's own fields or pace, not its URL.
func storableStatus(status int) bool {
	switch status {
	case 101, 206, 304, 407, 408, 412, 416, 417, 428, 429, 431, 511:
		return false
	}
	return true
}
