// Package guard decides whether a route serves a request: by who the client is, what it presents, what
// it asks for and how much it has had already. Guards run before the cache.
package guard

import (
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/route"
)

// A Guard stands before one pattern of a route. It does not change.
type Guard struct {
	allow, deny *list
	auth        *auth
	cors        *cors
	params      *params
	body        bodyRule
	limits      limits
}

// New returns the guard for one pattern of the named route. It keeps its state in keep.
func New(cfg *config.Config, name string, pattern route.Pattern, keep *Keep, counters func(store string) Counter) *Guard {
	r := cfg.Routes[name]
	return &Guard{
		allow:  newList(r.Allow, keep),
		deny:   newList(r.Deny, keep),
		auth:   newAuth(r.Auth, keep),
		cors:   newCORS(r.CORS),
		params: newParams(r.Params, pattern),
		body:   newBodyRule(r.MaxBody, cfg.ReadsBody(r)),
		limits: newLimits(name, r.Limits, r.Params.Of(pattern), keep, counters),
	}
}

// Admit lets a request through or says why not. It may wait, and it puts the query in its canonical
// form. Unless it fails, the caller must call [Pass.Escort].
func (g *Guard) Admit(req *exchange.Request, pass *Pass) error {
	pass.limits = &g.limits
	err := g.admit(req, pass)
	if err != nil {
		pass.leave()
	}
	return err
}

func (g *Guard) admit(req *exchange.Request, pass *Pass) error {
	if err := g.checkAccess(req); err != nil {
		return err
	}
	if err := pass.charge(req, beforeAuth); err != nil {
		return err
	}
	if err := g.auth.check(req); err != nil {
		return err
	}
	if err := g.params.apply(req); err != nil {
		return err
	}
	if err := g.body.checkSize(req); err != nil {
		return err
	}
	if err := pass.charge(req, afterAuth); err != nil {
		return err
	}
	if err := g.body.gather(req); err != nil {
		return err
	}
	if err := pass.charge(req, afterBody); err != nil {
		return err
	}
	return pass.awaitTurn(req)
}

// Identify checks only who a request is from.
func (g *Guard) Identify(req *exchange.Request) error {
	if err := g.checkAccess(req); err != nil {
		return err
	}
	return g.auth.check(req)
}

// AdmitPart is Admit without the limits, for a part of a page.
func (g *Guard) AdmitPart(req *exchange.Request) error {
	req.Claims = ""
	return g.admit(req, &Pass{limits: &noLimits})
}

var noLimits limits

// WithoutLimits returns a guard that makes the same checks, and counts nothing.
func (g Guard) WithoutLimits() *Guard {
	g.limits = noLimits
	return &g
}

// Restricts reports whether a client could gain by going round the guard.
func (g *Guard) Restricts() bool {
	return g.allow != nil || g.deny != nil || g.auth != nil || g.params != nil || g.body.max > 0 || len(g.limits.all) > 0
}

// Canonicalize treats the parameters of a request that weir makes itself as Admit would.
func (g *Guard) Canonicalize(req *exchange.Request) error { return g.params.apply(req) }
