package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"
)

const (
	idleConnections = 15_000
	idleTime        = 5 * time.Second
	idleTargetKB    = 20
)

// An idleRound is a server's memory without the connections and with them.
type idleRound struct{ before, after usage }

func idle(ctx context.Context, c contest) (string, error) {
	all, err := takeTurns(ctx, c, c.idleRound)
	if err != nil {
		return "", err
	}
	t := table{{"server", "memory before", "memory with them", "per connection", "target"}}
	for i, e := range c.entrants {
		each := medianOf(all[i], func(r idleRound) float64 { return float64(r.after.pssKiB-r.before.pssKiB) / idleConnections })
		var target string
		if e.name == subject && !e.TLS() {
			target = verdict(fmt.Sprint(idleTargetKB, " KB"), each < idleTargetKB)
		}
		t.add(e.String(),
			mebibytes(medianOf(all[i], func(r idleRound) float64 { return r.before.memoryMiB() })),
			mebibytes(medianOf(all[i], func(r idleRound) float64 { return r.after.memoryMiB() })),
			fmt.Sprintf("%.1f KB", each), target)
	}
	return t.String(), nil
}

func (c contest) idleRound(ctx context.Context, e entrant) (r idleRound, err error) {
	in, err := c.enter(ctx, e)
	if err != nil {
		return r, err
	}
	defer in.stop()
	want, err := in.originBody(ctx)
	if err != nil {
		return r, err
	}
	if err := verifyReplies(ctx, in.site); err != nil { // Fills the cache, which is then no part of the growth.
		return r, err
	}
	if r.before, err = in.usage(); err != nil {
		return r, err
	}

	conns := make([]*http.ClientConn, idleConnections)
	ask := func(i int) error {
		_, err := expect(ctx, conns[i], in.url(i%urls+1), nil, want)
		return err
	}
	for i := range conns {
		if conns[i], err = in.connect(ctx, new(net.Dialer)); err == nil {
			defer conns[i].Close()
			err = ask(i)
		}
		if err != nil {
			return r, fmt.Errorf("connection %d: %w", i+1, err)
		}
	}
	pause(ctx, idleTime)
	if r.after, err = in.usage(); err != nil {
		return r, err
	}
	for i := range conns {
		if err := ask(i); err != nil {
			return r, fmt.Errorf("connection %d was not held: %w", i+1, err)
		}
	}
	return r, nil
}
