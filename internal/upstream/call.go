package upstream

import (
	"cmp"
	"context"
	"time"

	"github.com/weirproxy/weir/internal/breaker"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/metrics"
	"github.com/weirproxy/weir/internal/tracing"
)

// A call is one request's stay at an upstream.
type call struct {
	ctx    context.Context // ends its connecting
	config *config.Upstream
	req    *exchange.Request
	resp   *exchange.Response
	pass   breaker.Pass
	place  place

	now     time.Time // when the clock was last read
	timeout time.Duration
	end     time.Time // of the whole stay
	tried   []*server
	retries int

	// These are of the attempt on one server.
	spare     bool // another could be tried
	due, sent time.Time
}

// Serve sends a request, and returns with its reply's header.
func (u *Upstream) Serve(req *exchange.Request, resp *exchange.Response) error {
	if req.Span != nil {
		return tracing.Call(u.metrics.Name, req, resp, exchange.HandlerFunc(u.serve))
	}
	return u.serve(req, resp)
}

// serve is the life of a request at an upstream: the breaker, the bulkhead, and then one server after
// another until one answers.
func (u *Upstream) serve(req *exchange.Request, resp *exchange.Response) error {
	cfg, start := u.view.Load().config, clock.Now()
	c := call{ctx: context.Background(), config: cfg, req: req, resp: resp, now: start, timeout: cmp.Or(req.Timeout, cfg.Timeout)}
	c.end = start.Add(c.timeout)
	if err := u.admit(&c); err != nil {
		resp.Arrived = c.now
		return err
	}
	defer c.place.leave(resp)

	start = c.now
	last, err := u.try(&c)
	resp.Arrived = c.now
	if last == nil {
		u.breaker.Ignore(c.pass)
		return u.refuse(metrics.NoServer, 0)
	}
	u.judge(&c, last, err)
	u.metrics.Observe(resp.Status, err, c.now.Sub(start))
	return err
}

// admit takes a call past the breaker and into the pool.
func (u *Upstream) admit(c *call) error {
	var wait time.Duration
	if c.pass, wait = u.breaker.Admit(breaker.TargetOf(c.req.Method, c.req.Path()), c.now); wait > 0 {
		return u.refuse(metrics.BreakerOpen, wait)
	}
	// Half the time is kept for the backend, or a long queue would send it only requests that are doomed.
	slot, err := u.bulkhead.Acquire(c.req.Client, c.timeout/2)
	if slot.Waited {
		c.now = clock.Now()
	}
	if err != nil {
		u.breaker.Ignore(c.pass)
		return u.refuseEntry(err)
	}
	if slot.Waited && u.breaker.IsOpen() && !c.pass.IsProbe() {
		if c.pass, wait = u.breaker.Admit(c.pass.Target, c.now); wait > 0 {
			u.bulkhead.Release(slot, 0)
			return u.refuse(metrics.BreakerOpen, wait)
		}
	}
	c.place = place{bulkhead: &u.bulkhead, slot: slot}
	return nil
}

// client returns the client whose leaving ends the call, or nil.
func (c *call) client() exchange.Client {
	if c.req.Shared {
		return nil
	}
	return c.req.Client
}

// try returns the last server that it has tried, if there was any, and how that ended.
func (u *Upstream) try(c *call) (*server, error) {
	v := u.view.Load()
	u.budget.earn(c.config.Retries.Budget)
	s, others := u.choose(v, c)
	for s != nil {
		err := u.attempt(c, v, s, others)
		if !others || !c.mayRetry(err) {
			return s, err
		}
		c.tried, v = append(c.tried, s), u.view.Load() // a server may have been drained meanwhile
		next, more := u.choose(v, c)
		if next == nil || !u.affords(c, next, err) {
			return s, err
		}
		u.metrics.Retries.Add(1)
		c.resp.Discard()
		s, others = next, more
	}
	return nil, nil
}

// attempt sends the request to one server, and holds the outcome for or against it.
func (u *Upstream) attempt(c *call, v *view, s *server, others bool) error {
	c.resp.Upstream, c.spare, c.due = s.name, others, c.end
	if limit := c.config.Retries.Timeout; limit > 0 && c.canRepeat() && c.end.Sub(c.now) > limit {
		c.due = c.now.Add(limit)
	}
	if len(v.members) == 1 {
		return s.roundTrip(c)
	}
	pass, _ := s.passive.Admit(c.pass.Target, c.now) // it is chosen, if only as the last resort
	err := s.roundTrip(c)
	u.judgeServer(c, v, s, pass, err)
	return err
}
