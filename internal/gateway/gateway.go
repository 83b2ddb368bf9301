// Package gateway compiles each route to the stages that it uses, and takes requests through them.
package gateway

import (
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/weirproxy/weir/internal/accesslog"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/httpcache"
	"github.com/weirproxy/weir/internal/metrics"
)

// A Gateway answers clients. What it holds outlives reloads; each reload gives it a new plan.
type Gateway struct {
	store    *httpcache.Store
	metrics  *metrics.Registry
	log      *accesslog.Log
	unrouted *observer
	plan     atomic.Pointer[plan]
}

// New returns a gateway, which needs [Gateway.Apply] before it serves.
func New(store *httpcache.Store, registry *metrics.Registry, log *accesslog.Log) *Gateway {
	g := &Gateway{store: store, metrics: registry, log: log}
	g.unrouted = g.observer("")
	return g
}

// Handle answers a request.
func (g *Gateway) Handle(req *exchange.Request, resp *exchange.Response) {
	g.begin(req)
	finish(req, resp, g.serve(req, resp))
}

// Reject answers a request that could not be read.
func (g *Gateway) Reject(req *exchange.Request, resp *exchange.Response, err error) {
	g.begin(req)
	finish(req, resp, err)
}

func (g *Gateway) begin(req *exchange.Request) {
	req.Observer = g.unrouted
	identify(req)
}

// serve is the life of a request.
func (g *Gateway) serve(req *exchange.Request, resp *exchange.Response) (err error) {
	defer exchange.Recover(&err)
	plan := g.plan.Load()
	if err := admit(req, plan.config.TrustedProxies); err != nil {
		return err
	}
	route, ok, allowed := plan.routes.Match(req)
	if !ok {
		answerUnrouted(resp, allowed)
		return nil
	}
	req.Observer = route.observer
	if err := limitBody(req, route.maxBody); err != nil {
		return err
	}
	if err := route.cache.Serve(req, resp); err != nil {
		return err
	}
	plan.compressor.Apply(req, resp)
	return nil
}

func answerUnrouted(resp *exchange.Response, allowed []string) {
	if len(allowed) == 0 {
		resp.Fail(&exchange.Error{Status: http.StatusNotFound, Code: "destination_not_found", Detail: "no route matches the request"})
		return
	}
	resp.Fail(exchange.Refuse(http.StatusMethodNotAllowed, "no route takes this method on this path"))
	resp.Header.Add("Allow", strings.Join(allowed, ", "))
}

func finish(req *exchange.Request, resp *exchange.Response, err error) {
	if err != nil {
		resp.Fail(err)
	}
	if status := &resp.Cache; status.Outcome != exchange.NoOutcome {
		resp.Header.Add("Cache-Status", resp.Scratch.Keep(status.Append(resp.Scratch.Tail())))
	}
	if !resp.Header.Has(exchange.RequestID) {
		resp.Header.Add(exchange.RequestID, req.ID)
	}
}
