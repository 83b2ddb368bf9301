package exchange

import "strconv"

// An Outcome says how the cache answered a request.
type Outcome uint8

// The outcomes. Their names appear in the access log and the metrics.
const (
	NoOutcome   Outcome = iota // the request did not reach the cache
	Hit                        // a fresh copy
	Stale                      // a stale copy, while it is refreshed or because the fetch failed
	Coalesced                  // the result of another request's fetch
	Revalidated                // a stale copy that the origin confirmed
	Miss                       // fetched and stored
	Pass                       // fetched and not stored
	Outcomes                   // how many there are
)

func (o Outcome) String() string {
	return [...]string{"", "hit", "stale", "coalesced", "revalidated", "miss", "pass"}[o]
}

// CacheStatus is what the cache did with a request.
type CacheStatus struct {
	Outcome Outcome
	Forward string // why the origin was asked, as RFC 9211 names it; empty if it was not
	Status  int    // the origin's status, where it differs from the response's
	Reason  string // why the origin's reply was not stored
	TTL     int64  // seconds of freshness left in a copy served without asking the origin
	Shared  bool   // the copy has just come from a shared store
}

// Append appends the value of a Cache-Status field (RFC 9211).
func (c *CacheStatus) Append(b []byte) []byte {
	if c.Forward == "" {
		b = strconv.AppendInt(append(b, "weir; hit; ttl="...), c.TTL, 10)
		if c.Shared {
			b = append(b, "; detail=store"...)
		}
		return b
	}
	b = append(append(b, "weir; fwd="...), c.Forward...)
	if c.Status != 0 {
		b = strconv.AppendInt(append(b, "; fwd-status="...), int64(c.Status), 10)
	}
	switch {
	case c.Reason != "":
		return append(append(b, "; detail="...), c.Reason...)
	case c.Outcome == Coalesced:
		return append(b, "; collapsed"...)
	default:
		return append(b, "; stored"...)
	}
}
