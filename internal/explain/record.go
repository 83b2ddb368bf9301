// Package explain writes down what becomes of one request, for those who wonder why it is answered as it is.
package explain

import (
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/route"
)

// ErrNotSent ends a write where it would have taken effect. Its status keeps a fallback from covering it.
var ErrNotSent = &exchange.Error{Status: http.StatusAccepted, Detail: "an explanation makes no writes"}

// A Record is an explanation in the making. It is safe for concurrent use, since a fetch can outlive its request.
type Record struct {
	config *config.Config
	asked  *exchange.Request // as the client has made it

	mu       sync.Mutex
	text     client.Explanation
	route    *config.Route
	admitted *exchange.Request
	secrets  []string
	parts    []*client.Explanation // nil for those that were not asked
}

// Begin returns the record of a request that has not yet been changed.
func Begin(req *exchange.Request, cfg *config.Config) *Record {
	r := &Record{config: cfg, asked: req.Detach()}
	r.text = client.Explanation{
		Method: req.Method, URL: r.asked.Scheme + "://" + r.asked.Host + showTarget(r.asked.Target), Guards: []client.Check{}, Calls: []client.UpstreamCall{},
	}
	return r
}

// Admitted notes the request's route, and the request as its guards leave it or why they refuse it.
func (r *Record) Admitted(name string, pattern route.Pattern, mode client.Mode, req *exchange.Request, refusal error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.route, r.admitted = r.config.Routes[name], req.Detach()
	r.text.Route, r.text.Pattern, r.text.Guards = name, pattern.String(), checksOf(r.route, req.Inner, refusal)
	if mode != client.Normal {
		r.text.Switch = mode
	}
	names := r.route.Params.Of(pattern)
	for i, value := range r.admitted.Params[:min(len(names), len(req.Params))] {
		r.text.Params = append(r.text.Params, client.Note{Name: names[i], Value: r.show(names[i], value)})
	}
}

// Filtered notes whether the route's filter could be asked, and whether it has refused the id.
func (r *Record) Filtered(loaded, absent bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.text.Guards {
		switch g := &r.text.Guards[i]; {
		case g.Name != "exists" || g.Verdict != passed:
		case absent:
			g.Verdict = refused
		case !loaded:
			g.Verdict = notChecked
		}
	}
}

// Cached notes the cache's part.
func (r *Record) Cached(cache *client.CacheExplanation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, part := range cache.Key {
		cache.Key[i].Value = r.show(part.Name, part.Value)
		if part.Name == "path and query" {
			cache.Key[i].Value = showTarget(part.Value)
		}
	}
	r.text.Cache = cache
}

// Part keeps a place for the next of a page's parts, and returns how to fill it. The first to do so counts.
func (r *Record) Part() func(client.Explanation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := len(r.parts)
	r.parts = append(r.parts, nil)
	return func(e client.Explanation) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.parts[i] == nil {
			r.parts[i] = &e
		}
	}
}

// End returns the explanation of a request that has this response, or else this error.
func (r *Record) End(resp *exchange.Response, err error) client.Explanation {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.text
	for _, part := range r.parts {
		if part != nil {
			e.Parts = append(e.Parts, *part)
		}
	}
	switch {
	case err == nil:
		e.Status, e.Degraded = resp.Status, strings.Clone(resp.Degraded)
	case !errors.Is(err, ErrNotSent):
		e.Status, e.Error = exchange.AsError(err).Status, exchange.AsError(err).Error()
	}
	return concealed(e, r.concealer())
}
