package gateway

import (
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/accesslog"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/metrics"
	"github.com/weirproxy/weir/internal/tracing"
)

// An observer counts and logs one route's exchanges.
type observer struct {
	route    string
	path     string // of its pattern
	metrics  *metrics.Route
	log      *accesslog.Log
	silent   bool         // it belongs to an explanation
	warnedAt atomic.Int64 // in Unix seconds
	warning  sync.Mutex
}

func (g *Gateway) observer(route, path string) *observer {
	return &observer{route: route, path: path, metrics: g.metrics.Route(route), log: g.log}
}

func (o *observer) Observe(req *exchange.Request, resp *exchange.Response) {
	took := resp.End.Sub(req.Start)
	o.metrics.Observe(resp, took)
	o.log.Record(o.route, req, resp, took)
	if req.Span != nil {
		tracing.Answer(req, resp, o.route, o.path)
	}
	if resp.Err != nil && resp.Err.Status >= http.StatusInternalServerError {
		o.warn("request failed", req, resp.Err)
	}
}

// warn tells the operator of one failure a second, whether or not there is an access log. The request
// does not wait for it to be written.
func (o *observer) warn(message string, req *exchange.Request, err error) {
	if now := time.Now().Unix(); o.silent || o.warnedAt.Swap(now) == now || !o.warning.TryLock() {
		return
	}
	id := strings.Clone(req.ID)
	go func() {
		defer o.warning.Unlock()
		slog.Warn(message, "route", o.route, "request_id", id, "error", err.Error())
	}()
}
