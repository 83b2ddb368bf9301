// Package httpcache is a shared HTTP cache (RFC 9111) on top of package cache.
//
// The rules are plain functions over headers. A Stage applies them to one route: read.go and miss.go
// are the client's side of a read, and fetch.go and collect.go are the origin's.
package httpcache

import (
	"net/http"
	"slices"

	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/metrics"
)

// A Route is what a Stage needs to know of its route.
type Route struct {
	Name   string
	Cache  config.RouteCache
	Params []string // of the pattern that the stage serves
	Origin exchange.Handler
	// OriginIdentity changes when the origin's content does, and with it every key.
	OriginIdentity string
	Compressor     *compress.Compressor
	Metrics        *metrics.Route
	// Warn reports a failure that no client sees.
	Warn func(message string, req *exchange.Request, err error)
}

// A Stage answers a route's requests from the store where it can, and from the origin otherwise.
type Stage struct {
	policy
	store      *Store
	origin     exchange.Handler
	compressor *compress.Compressor
	metrics    *metrics.Route
	warn       func(string, *exchange.Request, error)
}

// NewStage returns the stage for one pattern of a route.
func NewStage(store *Store, r Route) *Stage {
	return &Stage{newPolicy(r.Name, r.Cache, r.Params, r.OriginIdentity), store, r.Origin, r.Compressor, r.Metrics, r.Warn}
}

// Serve answers a request.
func (s *Stage) Serve(req *exchange.Request, resp *exchange.Response) error {
	if !req.IsRead() {
		err := s.forward(req, resp)
		if err == nil && !req.IsSafe() && resp.Status < http.StatusBadRequest {
			s.invalidate(req, resp)
		}
		return err
	}
	r := read{Stage: s, req: req, resp: resp, class: s.classOf(req), now: req.Start}
	if why := s.excludes(req, r.class); why != "" {
		return r.passWhole(why)
	}
	return r.run()
}

func (s *Stage) forward(req *exchange.Request, resp *exchange.Response) error {
	err := s.origin.Serve(req, resp)
	if !s.Off {
		resp.Header = slices.DeleteFunc(resp.Header, isForWeir)
	}
	return err
}
