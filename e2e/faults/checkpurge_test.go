package faults

import (
	"net/http"
	"slices"
	"time"
)

const (
	// lately is the longest since a node that says it has caught up has read the purges to their end.
	lately = 3 * time.Second
	// countLag is the longest until a group's backlog counts a confirmed message.
	countLag = time.Second
)

// purgedIsGone wants no node to serve an older version of a page than one that it must know to be purged.
func (c *checker) purgedIsGone() {
	purges := groupBy(c.Purges, func(p purge) int { return p.Page })
	for _, r := range filter(c.Reads, read.ok) {
		for _, p := range purges[r.Page] {
			if r.Version < p.Version && c.knew(p, r) {
				c.object("purged copy served", "page %d was read %v in version %d; the purge for %d was %v (by event: %v)",
					r.Page, r.call, r.Version, p.Version, p.call, p.ByEvent)
				break
			}
		}
	}
}

// knew reports whether the node of a read had to know of a purge: because it has answered that itself, even with a
// 503, or because it has said that it was caught up well after that was stored.
func (c *checker) knew(p purge, r read) bool {
	if !p.ByEvent && p.Node == r.Node && (p.ok() || p.Status == http.StatusServiceUnavailable) {
		return p.precedes(r.span)
	}
	stored, ok := c.stored(p)
	return ok && slices.ContainsFunc(c.Reports, func(s report) bool {
		return s.Began > stored+lately && s.precedes(r.span) && s.CaughtUp && s.Node == r.Node
	})
}

// stored returns a time by which a purge was stored for all nodes, if one is known.
func (h history) stored(p purge) (moment, bool) {
	if !p.ok() || !p.ByEvent {
		return p.Ended, p.ok()
	}
	i := slices.IndexFunc(h.Reports, func(s report) bool { return s.EventsDone && s.Began > p.Ended+countLag })
	if i < 0 {
		return 0, false
	}
	return h.Reports[i].Ended, true
}
