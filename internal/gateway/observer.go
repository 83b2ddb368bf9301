package gateway

import (
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/weirproxy/weir/internal/accesslog"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/metrics"
)

// An observer counts and logs one route's exchanges.
type observer struct {
	route    string
	metrics  *metrics.Route
	log      *accesslog.Log
	warnedAt atomic.Int64 // in Unix seconds
}

func (g *Gateway) observer(route string) *observer {
	return &observer{route: route, metrics: g.metrics.Route(route), log: g.log}
}

func (o *observer) Observe(req *exchange.Request, resp *exchange.Response) {
	took := resp.End.Sub(req.Start)
	o.metrics.Observe(resp, took)
	o.log.Record(o.route, req, resp, took)
	if resp.Err != nil && resp.Err.Status >= http.StatusInternalServerError {
		o.warn(req, resp)
	}
}

// warn tells the operator of one failure a second, whether or not there is an access log.
func (o *observer) warn(req *exchange.Request, resp *exchange.Response) {
	if now := resp.End.Unix(); o.warnedAt.Swap(now) != now {
		slog.Warn("request failed", "route", o.route, "request_id", req.ID, "upstream", resp.Upstream, "error", resp.Err.Error())
	}
}
