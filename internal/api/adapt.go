package api

import (
	"bytes"
	"context"
	"net/http"

	"github.com/weirproxy/weir/internal/exchange"
)

// adapt serves GETs with a handler of net/http, whose reply it gathers in memory.
func adapt(h http.Handler) handler {
	return func(c *call) error {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.Target, nil)
		if err != nil {
			return err
		}
		for _, f := range c.Header {
			req.Header.Add(f.Name, f.Value)
		}
		w := &recorder{header: http.Header{}, status: http.StatusOK}
		done := make(chan error, 1)
		go func() {
			var err error
			defer func() { done <- err }()
			defer exchange.Recover(&err)
			h.ServeHTTP(w, req)
		}()
		failure, gone := exchange.Await(c.Client, done)
		cancel() // which ends a profile
		if gone != nil {
			failure = <-done
		}
		if failure != nil {
			return failure
		}
		c.resp.Status, c.resp.Body = w.status, exchange.Whole(w.Bytes())
		for name, values := range w.header {
			for _, value := range values {
				c.resp.Header.Add(name, value)
			}
		}
		c.resp.Header.Del("Content-Length")
		return nil
	}
}

type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }
