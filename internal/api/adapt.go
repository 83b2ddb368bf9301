package api

import (
	"bytes"
	"net/http"

	"github.com/weirproxy/weir/internal/exchange"
)

// adapt serves GETs with a handler of net/http, whose reply it gathers in memory.
func adapt(h http.Handler) handler {
	return func(c *call) error {
		req, err := http.NewRequest(http.MethodGet, c.Target, nil)
		if err != nil {
			return err
		}
		for _, f := range c.Header {
			req.Header.Add(f.Name, f.Value)
		}
		w := &recorder{header: http.Header{}, status: http.StatusOK}
		h.ServeHTTP(w, req)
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
