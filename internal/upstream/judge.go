package upstream

import (
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/weirproxy/weir/internal/breaker"
	"github.com/weirproxy/weir/internal/exchange"
)

// An outcome is what an attempt says about the backend.
type outcome uint8

const (
	succeeded outcome = iota
	failed
	unreached
	inconclusive // the client left, or may be at fault
)

func (c *call) outcome(err error) outcome {
	switch {
	case err == nil && c.resp.Status < http.StatusInternalServerError:
		return succeeded
	case c.req.Impatient && isTimeout(err):
		return inconclusive
	case errors.Is(err, errNotSent):
		return unreached
	case err != nil && exchange.AsError(err).Status < http.StatusBadGateway, c.place.lease.wasKeptWaiting():
		return inconclusive
	}
	return failed
}

// judge tells the breaker and the bulkhead how a call has ended. While some server is sound, a failure
// is held against the one that failed, and not against the upstream.
func (u *Upstream) judge(c *call, last *server, err error) {
	result := c.outcome(err)
	if result == succeeded || result == failed && isTimeout(err) {
		c.place.measure(c.sent, c.now)
	}
	if result == unreached {
		c.pass.Target = breaker.Anything
	}
	switch {
	case result == succeeded:
		if u.breaker.Succeed(c.pass, c.now) {
			u.log().Info("breaker closed")
		}
	case result == inconclusive,
		!c.pass.IsProbe() && u.view.Load().hasOther(last, func(m member) bool { return m.passive.IsSound(c.pass.Target, c.now) }):
		u.breaker.Ignore(c.pass)
	case u.breaker.Fail(c.pass, c.now, true):
		u.log().Warn("breaker open", "error", describe(c.resp, err))
	}
}

// judgeServer is the passive health check.
func (u *Upstream) judgeServer(c *call, v *view, s *server, pass breaker.Pass, err error) {
	result := c.outcome(err)
	switch result {
	case succeeded:
		if s.passive.Succeed(pass, c.now) {
			u.logServer(s, "server restored", "")
		}
		return
	case inconclusive:
		s.passive.Ignore(pass)
		return
	case unreached:
		pass.Target = breaker.Anything
	}
	mayEject := v.hasOther(s, func(m member) bool { return !m.passive.IsOpen() })
	if s.passive.Fail(pass, c.now, mayEject) || result == unreached && mayEject && s.passive.Trip(c.now) {
		u.logServer(s, "server ejected", describe(c.resp, err))
	}
}

// hasOther reports whether something holds of another server that is neither drained nor down.
func (v *view) hasOther(s *server, holds func(member) bool) bool {
	return slices.ContainsFunc(v.members, func(m member) bool {
		return m.server != s && !m.drained && m.checked() == passing && holds(m)
	})
}

// logServer tells of a change in a server's health, which is for the worse if there is a cause.
func (u *Upstream) logServer(s *server, message, cause string) {
	log := u.log().With("server", s.name)
	if s.address != s.url.Address {
		log = log.With("address", s.address.String())
	}
	if cause == "" {
		log.Info(message)
	} else if !s.unproven.Load() {
		log.Warn(message, "error", cause)
	}
}

func describe(resp *exchange.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	return "the backend answered " + strconv.Itoa(resp.Status)
}
