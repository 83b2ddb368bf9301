// Package httpcache is a shared HTTP cache (RFC 9111) on top of package cache.
//
// The rules are plain functions over headers. A Stage applies them to one route: read.go and miss.go
// are the client's side of a read, and fetch.go and collect.go are the origin's.
package httpcache

import (
	"net/http"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/compress"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/metrics"
	"github.com/weirproxy/weir/internal/template"
)

// A Route is what a Stage needs to know of its route.
type Route struct {
	Name   string
	Cache  config.RouteCache
	Params []string // the names of its requests' parameters
	// Rewrites are the templates that shape what the origin is asked. What they refer to is keyed.
	Rewrites []template.Template
	Override Override
	Origin   exchange.Handler
	// OriginIdentity changes when the origin's content does, and with it every key.
	OriginIdentity string
	// Tier is the store that it shares with other nodes, if any. SharedIdentity is for the keys there, and
	// depends on nothing but the configuration.
	Tier           *Tier
	SharedIdentity string
	Batch          *config.Batch
	// Exists reports whether the id in a batch's last parameter may exist. It is nil if any may.
	Exists     func(*exchange.Request) bool
	Compressor *compress.Compressor
	Metrics    *metrics.Route
	// Warn reports a failure that no client sees.
	Warn func(message string, req *exchange.Request, err error)
	// AsKeyed adds to some URLs the spellings that their routes' keys have, and reports whether any of those
	// routes has a tier.
	AsKeyed func([]config.Location) (all []config.Location, shared bool)
}

// An Override is an operator's word over the origin's and the route's, for what is stored already too.
type Override struct {
	// TTL replaces the lifetime of each good response that has one, unless it is zero.
	TTL time.Duration
	// KeepStale lets the route's stale_if_error last for ever.
	KeepStale bool
}

// A Stage answers a route's requests from the store where it can, and from the origin otherwise.
type Stage struct {
	policy
	store      *Store
	origin     exchange.Handler
	compressor *compress.Compressor
	metrics    *metrics.Route
	warn       func(string, *exchange.Request, error)
	tier       *Tier
	batch      *batch
	asKeyed    func([]config.Location) ([]config.Location, bool)
	warmPaths  []string // that are warmed on any host
}

// NewStage returns the stage for one pattern of a route.
func NewStage(store *Store, r Route) *Stage {
	s := &Stage{
		policy: newPolicy(r), store: store, origin: r.Origin, compressor: r.Compressor, metrics: r.Metrics, warn: r.Warn, asKeyed: r.AsKeyed,
		tier: r.Tier,
	}
	if r.Batch != nil {
		s.batch = &batch{r.Batch, slices.Index(r.Params[:len(r.Params)-1], r.Batch.Param), r.Exists}
	}
	return s
}

// Serve answers a request.
func (s *Stage) Serve(req *exchange.Request, resp *exchange.Response) error {
	if !req.IsRead() {
		err := s.forward(req, resp)
		if err == nil && !req.IsSafe() && resp.Status < http.StatusBadRequest {
			s.store.Invalidate(req, resp, s.asKeyed)
		}
		return err
	}
	r := read{Stage: s, req: req, resp: resp, class: s.classOf(req), now: req.Start.Add(req.Waited)}
	if s.batch != nil {
		return r.runBatch()
	}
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
