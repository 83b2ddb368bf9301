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

// A receiver is a backend that tallies what is pushed to it, and answers at once.
type receiver struct {
	tally    atomic.Pointer[tally]
	listener net.Listener
	serving  errgroup.Group
}

// startReceiver answers with some JSON, or with no body if that is empty.
func startReceiver(ctx context.Context, reply string) (*receiver, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &receiver{listener: l}
	r.serving.Go(func() error {
		return fasthttp.Serve(l, func(req *fasthttp.RequestCtx) {
			if t := r.tally.Load(); t != nil {
				t.add(req.PostBody())
			}
			if reply == "" {
				req.SetStatusCode(http.StatusNoContent)
			} else {
				req.SuccessString(jsonType, reply)
			}
		})
	})
	return r, nil
}

func (r *receiver) addr() string { return r.listener.Addr().String() }

func (r *receiver) stop() error { return errors.Join(r.listener.Close(), r.serving.Wait()) }
