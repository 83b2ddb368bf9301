package faults

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
)

// These are the kinds of write.
const messageWrite, jobWrite, purgeWrite = "message", "job", "purge"

var allWrites = []string{messageWrite, jobWrite, purgeWrite}

// served returns the kinds of write that must go on during a fault.
func (f fault) served() []string {
	if f.NoBroker {
		return []string{jobWrite, purgeWrite}
	}
	return allWrites
}

// refused returns the nodes that must refuse writes during a fault, and which kinds.
func (f fault) refused() (nodes, kinds []string) {
	if f.NoBroker {
		return f.Serving, []string{messageWrite}
	}
	return f.Minority, allWrites
}

// writesOn returns a node's writes of a kind that end after a time, without duplicates, which may be known by heart.
func (h history) writesOn(node, kind string, since moment) (calls []call) {
	for _, w := range h.Writes {
		if w.Ended > since && w.Node == node && kind != purgeWrite && !w.Duplicate && h.Terms.isQueue(w.Inlet) == (kind == jobWrite) {
			calls = append(calls, w.call)
		}
	}
	for _, p := range h.Purges {
		if p.Ended > since && p.Node == node && kind == purgeWrite && !p.ByEvent {
			calls = append(calls, p.call)
		}
	}
	return calls
}

// answers says which kind of write a node has not answered as wanted since a time.
func (h history) answers(nodes, kinds []string, since moment, how string, wanted func(call) bool) error {
	for _, node := range nodes {
		for _, kind := range kinds {
			var last call
			if !slices.ContainsFunc(h.writesOn(node, kind, since), func(c call) bool { last = c; return c.Began > since && wanted(c) }) {
				return fmt.Errorf("%s has %s no %s since %.3fs; the last got %d %s", node, how, kind, since.Seconds(), last.Status, last.Error)
			}
		}
	}
	return nil
}

func (h history) confirms(nodes, kinds []string, since moment) error {
	return h.answers(nodes, kinds, since, "confirmed", call.ok)
}

func (h history) delivers(lanes []lane, since moment) error {
	for _, l := range lanes {
		if !slices.ContainsFunc(h.Attempts, func(a attempt) bool { return a.Given.Began > since && a.Lane == l.Name && (l.Pushed || a.isAcked()) }) {
			return fmt.Errorf("nothing in %s is done since %.3fs", l.Name, since.Seconds())
		}
	}
	return nil
}

func (h history) hasCaughtUp(nodes []string, since moment) error {
	for _, node := range nodes {
		if !slices.ContainsFunc(h.Reports, func(s report) bool { return s.Began > since && s.Node == node && s.CaughtUp && s.Owner != "" }) {
			return fmt.Errorf("%s has not caught up and named an owner since %.3fs", node, since.Seconds())
		}
	}
	return nil
}

// copesWith says what the nodes have yet to show during a fault.
func (h history) copesWith(f fault, since moment) error {
	nodes, kinds := f.refused()
	return cmp.Or(
		h.confirms(f.Serving, f.served(), since),
		h.answers(nodes, kinds, since, "refused", func(c call) bool { return c.Status == http.StatusServiceUnavailable }),
		h.delivers(filter(h.Terms.Lanes, func(l lane) bool { return len(f.Serving) > 0 && (l.IsQueue || !f.NoBroker) }), since),
	)
}
