package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/upstream"
)

// A fallback answers in place of a failure that no stale copy has hidden.
type fallback struct {
	*config.Fallback
	route  *compiledRoute
	origin *origin // nil for a fixed answer
	body   *compress.Forms
}

// cover replaces a failure, which is err or else a 5xx in resp, if the fallback may answer the request.
func (f *fallback) cover(req *exchange.Request, resp *exchange.Response, err error) error {
	status := resp.Status
	if err != nil {
		status = exchange.AsError(err).Status
	}
	if status < http.StatusInternalServerError || !f.suits(req, err) {
		return err
	}
	if !errors.Is(err, errSwitched) {
		f.route.observer.warn("serving the fallback", req, cmp.Or(err, fmt.Errorf("the backend answered %d", status)))
	}
	resp.Discard()
	if f.origin == nil {
		f.answer(req, resp)
	} else {
		f.origin.aim(req)
		if err := f.origin.Serve(req, resp); err != nil {
			return err
		}
	}
	forbidStoring(&resp.Header)
	resp.Degraded = f.route.name
	return nil
}

// suits keeps a write from taking effect twice, and a failed one from looking like a success, unless the
// route is for that method alone.
func (f *fallback) suits(req *exchange.Request, err error) bool {
	if f.origin != nil {
		return errors.Is(err, errSwitched) || upstream.MayResend(req, err)
	}
	return req.IsSafe() || f.Status >= http.StatusBadRequest || f.route.pattern.Method == req.Method
}

func (f *fallback) answer(req *exchange.Request, resp *exchange.Response) {
	resp.Status, resp.Encoded, resp.Impersonal = f.Status, true, true
	if f.Body == "" {
		return
	}
	resp.Header.Add("Content-Type", f.ContentType)
	c := f.route.compressor
	coding := c.Choose(f.body, compress.Accepted(req.Header), c.Suits(resp.Header, int64(len(f.Body))))
	compress.Relabel(resp, compress.Identity, coding)
	body, _ := c.Form(f.body, coding)
	resp.Body = exchange.Whole(body)
}

func forbidStoring(header *exchange.Header) {
	header.Del("CDN-Cache-Control", "Surrogate-Control", "X-Accel-Expires", "Surrogate-Key", "Cache-Tag", "Expires")
	private := header.Lists("Cache-Control", "private") // which keeps the body from being compressed
	header.Set("Cache-Control", "no-store")
	if private {
		header.Set("Cache-Control", "no-store, private")
	}
}
