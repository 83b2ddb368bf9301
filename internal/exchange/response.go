package exchange

import (
	"slices"
	"time"
)

// A Response is the answer to a Request.
type Response struct {
	Status int
	Reason string // the origin's reason phrase; empty for the standard one
	Header Header // without the framing fields
	Body   Body
	// Tunnel is the origin's connection after a 101. The wire closes it.
	Tunnel Tunnel
	// Encoded says that the body's content coding is already chosen for this client.
	Encoded bool

	// Degraded lists what has stood in for an origin's answer: a stale copy, a route's fallback, or null
	// for a page's parts.
	Degraded string
	// Spliced says that weir has put the body together from others. It is plain, and in memory.
	Spliced bool
	// These are known of some responses: the body is one JSON value; any client could have had it.
	IsJSON, Impersonal bool
	// Copies are the stored ones that the response to an inner request is made of.
	Copies []Copy

	Cache    CacheStatus
	Arrived  time.Time // when the origin's header did
	Upstream string    // the server that answered, if one did
	Err      *Error    // why weir made the response itself, or why sending it stopped
	End      time.Time // when sending ended
	Sent     int64     // bytes of body written to the client
	Scratch  Scratch
}

// DegradedStale is the name in Degraded for a stale copy.
const DegradedStale = "stale"

// Degrade adds a name to Degraded.
func (r *Response) Degrade(name string) {
	if r.Degraded != "" {
		name = r.Scratch.Join(r.Degraded, ", ", name)
	}
	r.Degraded = name
}

// A Copy is an entry of a cache.
type Copy struct {
	Store interface{ Dropped(entry any) bool }
	Entry any
}

// Outdated reports whether one of the Copies has been purged.
func (r *Response) Outdated() bool {
	return slices.ContainsFunc(r.Copies, func(c Copy) bool { return c.Store.Dropped(c.Entry) })
}

// HasNoBody reports whether a response with this status never has content (RFC 9110, 6.4.1).
func HasNoBody(status int) bool { return status < 200 || status == 204 || status == 304 }

// Discard drops the reply so that another can take its place. What the cache did is kept.
func (r *Response) Discard() {
	r.Body.Discard()
	if r.Tunnel != nil {
		r.Tunnel.Close()
	}
	*r = Response{Header: r.Header[:0], Copies: r.Copies[:0], Cache: r.Cache, Upstream: r.Upstream, Scratch: r.Scratch}
}

// Reset readies the response for reuse.
func (r *Response) Reset() {
	r.Scratch.Reset()
	clear(r.Copies)
	*r = Response{Header: r.Header[:0], Copies: r.Copies[:0], Scratch: r.Scratch}
}
