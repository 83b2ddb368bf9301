// Package rewrite changes a request's target and the fields of a request or response, as a route says.
// A value from the request is escaped for where it lands.
package rewrite

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/template"
)

// A Target builds the path and query that the origin is asked for.
type Target struct {
	config.Target
	pattern route.Pattern
}

// NewTarget returns the rewrite for one pattern of a route, or nil if the route has none.
func NewTarget(cfg *config.Target, pattern route.Pattern, params []string) *Target {
	if cfg == nil {
		return nil
	}
	return &Target{config.Target{Path: cfg.Path.MustBind(params), Query: cfg.Query.MustBind(params), HasQuery: cfg.HasQuery}, pattern}
}

// For returns a request's new target, in its scratch memory. No value can add a segment to the path,
// leave one out or climb out of it.
func (t *Target) For(req *exchange.Request) (string, error) {
	if t == nil {
		return req.Target, nil
	}
	return t.Fill(req, func(ref template.Ref) string { return ref.First(req) })
}

// Fill is For with another source of values, which must not use the request's scratch memory.
func (t *Target) Fill(req *exchange.Request, valueOf func(template.Ref) string) (string, error) {
	var fault error
	b := t.Path.Append(req.Scratch.Tail(), func(ref template.Ref) string {
		if ref.Source == template.Param && ref.Name == t.pattern.Rest() {
			return t.pattern.RestOf(req.Path())
		}
		value := valueOf(ref)
		if value == "" {
			fault = cmp.Or(fault, error(exchange.Refuse(http.StatusBadRequest, "the request has no value for %s", ref)))
		}
		return url.PathEscape(value)
	})
	length := len(b)
	if t.HasQuery {
		b = t.Query.Append(append(b, '?'), func(ref template.Ref) string { return url.QueryEscape(valueOf(ref)) })
	} else {
		b = append(b, req.Target[len(req.Path()):]...)
	}
	if t.HasQuery && len(b) == length+1 {
		b = b[:length]
	}
	target := req.Scratch.Keep(b)
	if err := route.CheckPath(target[:length]); err != nil && fault == nil {
		fault = exchange.Refuse(http.StatusBadRequest, "with the request's values in it, %v", err)
	}
	return target, fault
}
