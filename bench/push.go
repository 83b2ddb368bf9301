package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"
)

const pushPath = "/in"

// PushPath is where the receiver takes messages.
func (site) PushPath() string { return pushPath }

// push times the delivery of a backlog to a receiver that answers at once.
func push(ctx context.Context, c contest) (string, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	var current atomic.Pointer[tally]
	var receiver errgroup.Group
	receiver.Go(func() error {
		return fasthttp.Serve(l, func(req *fasthttp.RequestCtx) {
			if t := current.Load(); t != nil {
				t.add(req.PostBody())
			}
			req.SetStatusCode(http.StatusNoContent)
		})
	})
	c.receiver = l.Addr().String()

	all, err := busTurns(ctx, c, func(ctx context.Context, b bus, share float64) (sample, error) {
		n := part(b.messages, share)
		if err := b.fill(ctx, newSource(n, b.messageSize)); err != nil {
			return sample{}, err
		}
		tallies := b.tallies(n)
		current.Store(tallies[0])
		s, err := b.timed(func() (int, error) {
			pushing, ctx := errgroup.WithContext(ctx)
			pushing.Go(func() error { return b.push(watch(ctx, pushing, tallies[0])) })
			return n, pushing.Wait()
		})
		if err != nil {
			return s, err
		}
		return s, b.verify(ctx, tallies)
	})
	if err := errors.Join(err, l.Close(), receiver.Wait()); err != nil {
		return "", err
	}
	return c.rateTable(c.results(all)).String(), nil
}
