package httpcache

import (
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/exchange"
)

type entry = cache.Entry[object]

// An object is what the cache holds under a key: a response, or a note that the key's responses are
// not stored, which lets its requests run side by side.
type object struct {
	note      reason
	noteClass class // the requests that the note is about

	status int
	phrase string
	header exchange.Header // what clients see, and then what only weir reads
	shown  int
	body   *compress.Forms
	opaque bool // the body is sent only as it came

	terms
	share    float64  // of the lifetime, after jitter
	vary     []string // the request fields that chose this response, in lower case
	selector string   // their values

	// askedBy is the fingerprint of the request, if the response may be that client's own and has only a
	// date to be validated by. A date cannot tell one user's page from another's.
	askedBy uint64
	edition uint64 // of the policy that tagged and checked it

	suits    bool // what settings said about compressing the body
	settings *compress.Compressor
}

// objectSize is the memory of an object, apart from what it points to.
const objectSize = 240

func (o *object) size() int {
	size := objectSize + len(o.phrase) + len(o.selector) + 48*len(o.vary)
	if o.body != nil {
		size += 32*cap(o.header) + o.header.Size()*9/8 + o.body.Size()
	}
	return size
}

// isForWeir reports whether a response field speaks to the cache alone.
func isForWeir(f exchange.Field) bool {
	return f.Is("Surrogate-Key") || f.Is("Cache-Tag") || f.Is("X-Accel-Expires")
}

// setHeader keeps a copy of the fields that hold for every later response.
func (o *object) setHeader(header exchange.Header) {
	kept := make(exchange.Header, 0, len(header))
	for _, f := range header {
		if !isForWeir(f) && !f.Is("Age") && !f.Is("Trailer") && !f.Is(exchange.RequestID) {
			kept = append(kept, f)
		}
	}
	o.shown = len(kept)
	for _, f := range header {
		if isForWeir(f) {
			kept = append(kept, f)
		}
	}
	o.header = kept.Clone()
}

// confirmedBy reports whether a 304 is about this object (RFC 9111, 4.3.4).
func (o *object) confirmedBy(update exchange.Header) bool {
	have, got := o.header.Get("ETag"), update.Get("ETag")
	return have == "" || got == "" || weakMatch(have, got)
}

// updated returns the object's header as a 304 changes it (RFC 9111, 3.2). The fields that describe
// the stored bytes stay.
func (o *object) updated(update exchange.Header) exchange.Header {
	update = slices.DeleteFunc(slices.Clone(update), func(f exchange.Field) bool {
		return f.IsAny("Content-Encoding", "Content-Range", "Content-MD5", "Content-Digest") ||
			f.Is("ETag") && o.header.Has("ETag")
	})
	replaced := map[string]bool{"date": true}
	for _, f := range update {
		replaced[strings.ToLower(f.Name)] = true
	}
	header := slices.DeleteFunc(slices.Clone(o.header), func(f exchange.Field) bool { return replaced[strings.ToLower(f.Name)] })
	return append(header, update...)
}

// staleAt returns when a stored response stops being fresh. The route's settings are read each time,
// so a reload applies to what is already stored.
func (p *policy) staleAt(e *entry) time.Time {
	o := &e.Value
	lifetime := o.lifetime
	if lifetime == unset {
		lifetime = p.lifetimeFor(o.status)
	}
	if p.overrideTTL != 0 && lifetime > 0 && isGood(o.status) {
		lifetime = p.overrideTTL
	}
	at := o.born.Add(time.Duration(float64(lifetime) * o.share))
	if purged, ok := e.SoftPurged(); ok && purged.Before(at) {
		return purged
	}
	return at
}

// lifetimeFor returns the lifetime that the route gives a reply whose origin is silent.
func (p *policy) lifetimeFor(status int) time.Duration {
	switch {
	case isGood(status):
		return time.Duration(p.TTL)
	case status == 404 || status == 410:
		return p.Negative
	}
	return 0
}

func isGood(status int) bool {
	return status == 200 || status == 203 || status == 204 || status == 300 || status == 301 || status == 308
}

// window returns for how long a stale response may be used: as the origin stated, or else as the
// route says.
func (t *terms) window(stated, route time.Duration) time.Duration {
	switch {
	case t.neverStale:
		return 0
	case stated != unset:
		return stated
	case t.statedWindowsOnly:
		return 0
	}
	return route
}

// keepToValidate is how long a stale response stays for the sake of a cheap 304.
const keepToValidate = time.Hour

func (p *policy) keepUntil(e *entry, now time.Time) time.Time {
	o := &e.Value
	keep := max(o.window(o.whileRevalidate, p.StaleWhileRevalidate), o.window(o.ifError, p.StaleIfError))
	if canValidate(o.header) {
		keep = max(keep, keepToValidate)
	}
	return now.Add(max(p.staleAt(e).Sub(now), 0) + keep)
}
