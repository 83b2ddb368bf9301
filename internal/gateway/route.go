package gateway

import (
	"errors"
	"net/http"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/compose"
	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/control"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/guard"
	"github.com/weirproxy/weir/internal/httpcache"
	"github.com/weirproxy/weir/internal/rewrite"
	"github.com/weirproxy/weir/internal/route"
)

// A compiledRoute serves the requests that match one pattern of a route.
type compiledRoute struct {
	name       string
	pattern    route.Pattern
	observer   *observer
	guard      *guard.Guard
	switched   control.Switch
	internal   bool
	exists     func(*exchange.Request) bool // or nil
	jsonp      string
	main       way
	page       *compose.Page    // in place of main
	storer     exchange.Handler // likewise
	diverts    map[string]way   // by upstream
	fallback   *fallback
	compressor *compress.Compressor
	response   *rewrite.Fields
}

// A way leads through the cache to one upstream. Each upstream's responses have keys of their own.
type way struct {
	cache  *httpcache.Stage
	origin *origin
}

// serve is the life of a request on its route.
func (r *compiledRoute) serve(req *exchange.Request, resp *exchange.Response) error {
	if r.guard.HasCORS() && guard.PreflightFor(req) != "" {
		return r.guard.Preflight(req, resp)
	}
	callback, err := compose.TakeCallback(req, r.jsonp)
	if err != nil {
		return err
	}
	var pass guard.Pass
	if err := r.guard.Admit(req, &pass); err != nil {
		return err
	}
	defer pass.Escort(req, resp)
	if divert := pass.Divert; callback == "" {
		err = r.answer(req, resp, divert)
	} else {
		err = compose.Call(callback, req, resp, func(inner *exchange.Request) error {
			defer r.edit(req, resp) // which may make it private
			return r.answer(inner, resp, divert)
		})
	}
	if err == nil && resp.Spliced {
		compose.Seal(req, resp, r.compressor)
	}
	return err
}

// servePart is serve for a part of a page, whose own route has charged the limits.
func (r *compiledRoute) servePart(req *exchange.Request, resp *exchange.Response) error {
	err := r.guard.AdmitPart(req)
	if err == nil {
		err = r.answer(req, resp, "")
	}
	if err == nil {
		r.observer.metrics.ObservePart(resp)
		r.edit(req, resp)
	}
	return err
}

// answer makes the response to a request that has been admitted.
func (r *compiledRoute) answer(req *exchange.Request, resp *exchange.Response, divert string) error {
	err := r.ask(req, resp, divert)
	if r.fallback != nil && r.switched.Mode != client.Off {
		err = r.fallback.cover(req, resp, err)
	}
	if err == nil && !resp.Spliced {
		r.compressor.Apply(req, resp)
	}
	return err
}

// ask gets the answer of the cache, an upstream, other routes or the bus, as far as the route's switch lets it.
func (r *compiledRoute) ask(req *exchange.Request, resp *exchange.Response, divert string) error {
	if mode := r.switched.Mode; mode == client.Off || mode == client.Fallback {
		return refusalBy(r.switched)
	}
	// A write may be what makes the id exist.
	if r.exists != nil && (req.IsRead() || r.pattern.Method == req.Method) && !r.exists(req) {
		return errAbsent
	}
	way := r.main
	switch {
	case r.storer != nil:
		return r.storer.Serve(req, resp)
	case divert != "":
		way = r.diverts[divert]
	case r.page != nil && r.switched.Mode == client.CacheOnly:
		defer func(haste exchange.Haste) { req.Haste = haste }(req.Haste)
		req.Haste = exchange.Overdue
		fallthrough
	case r.page != nil:
		return r.page.Serve(req, resp)
	}
	way.origin.aim(req)
	return way.cache.Serve(req, resp)
}

// dress gives any response of the route, an error too, the fields that the route adds.
func (r *compiledRoute) dress(req *exchange.Request, resp *exchange.Response) {
	r.guard.Label(req, resp)
	r.edit(req, resp)
}

func (r *compiledRoute) edit(req *exchange.Request, resp *exchange.Response) {
	if r.response == nil {
		return
	}
	own, kind := resp.Err != nil || resp.Degraded != "" && resp.Degraded != exchange.DegradedStale, resp.Header.Get("Content-Type")
	resp.Header = r.response.Append(resp.Header[:0], resp.Header, req)
	if own { // what the route says of its pages does not hold of these
		forbidStoring(&resp.Header)
	}
	if own && kind != "" {
		resp.Header.Set("Content-Type", kind)
	}
}

var errAbsent = exchange.NotFound("there is no such id")

var errSwitched = errors.New("an operator has switched the route")

func refusalBy(s control.Switch) error {
	wait := 30 * time.Second
	if !s.Until.IsZero() {
		wait = min(wait, time.Until(s.Until))
	}
	detail := "the route is switched off"
	if s.Mode == client.CacheOnly {
		detail = "the route is switched to cache_only, and the cache has no answer"
	}
	return &exchange.Error{
		Status: http.StatusServiceUnavailable, Code: "proxy_internal_response", Detail: detail, Cause: errSwitched, RetryAfter: exchange.RetryIn(wait),
	}
}
