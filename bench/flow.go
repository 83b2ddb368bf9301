package main

import (
	"context"
	"fmt"
	"slices"
)

// maxCopiesCounted bounds how far many groups shorten a fill, which must stay long enough to time.
const maxCopiesCounted = 20

type flowRound struct{ fill, drain sample }

// flowRows try several numbers of connections, since the best differs between machines.
func flowRows(peer traffic) []row {
	var rows []row
	for _, n := range []int{1, 2, 4} {
		peer.Connections = n
		rows = slices.Concat(rows, loads(subject, traffic{Connections: n}), loads(busPeer, peer))
	}
	return rows
}

// flow fills a bus while nothing consumes, and then drains it.
func flow(ctx context.Context, c contest) (string, error) {
	all, err := busTurns(ctx, c, func(ctx context.Context, b bus, share float64) (r flowRound, err error) {
		n := part(b.messages/min(b.copies(), maxCopiesCounted), share)
		if r.fill, err = b.timedFill(ctx, n); err != nil {
			return r, err
		}
		r.drain, err = b.timedDrain(ctx, n)
		return r, err
	})
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("Filling:\n\n%s\nDraining:\n\n%s",
		c.rateTable(resultsOf(c, all, func(r flowRound) sample { return r.fill })),
		c.rateTable(resultsOf(c, all, func(r flowRound) sample { return r.drain }))), nil
}
