package upstream

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/weirproxy/weir/internal/exchange"
)

// MayResend reports whether a request that has failed here, with err or else with a 5xx, can go to
// another server without repeating an effect.
func MayResend(req *exchange.Request, err error) bool {
	return isRepeatable(req) || errors.Is(err, errNotSent)
}

// isRepeatable reports whether a request may be sent again, and still has its body to send.
func isRepeatable(req *exchange.Request) bool { return req.IsIdempotent() && req.Body.Stream == nil }

// canRepeat reports whether the request could go to another server after this one has had it.
func (c *call) canRepeat() bool {
	return c.spare && c.retries < c.config.Retries.Max && isRepeatable(c.req)
}

// mayRetry reports whether another server might do better, in the time that is left.
func (c *call) mayRetry(err error) bool {
	switch result := c.outcome(err); {
	case result == succeeded, result == inconclusive, c.end.Sub(c.now) < c.timeout/10:
		return false
	case result == failed && (!c.canRepeat() || err == nil && !slices.Contains(c.config.Retries.Statuses, c.resp.Status)):
		return false
	}
	return c.client() == nil || !c.client().Gone()
}

// affords reports whether a retry can do no harm, or else is within the budget. It is harmless if no
// server has had the request, or if the next has not failed lately: a storm needs failing servers.
func (u *Upstream) affords(c *call, next *server, err error) bool {
	if errors.Is(err, errNotSent) {
		return true
	}
	if err == nil && (next.passive.IsOpen() || next.checked() != passing) {
		return false // the answer in hand is likely to be the better one
	}
	c.retries++
	return next.passive.IsSound(c.pass.Target, c.now) || u.budget.spend()
}

// A budget lets retries be a share of the requests, after a reserve. It counts what is spent.
type budget struct{ spent atomic.Int64 }

const (
	retryCost    = 1_000_000
	retryReserve = 10 * retryCost
)

func (b *budget) earn(share float64) {
	if b.spent.Load() > 0 {
		b.spent.Add(-int64(share * retryCost))
	}
}

func (b *budget) spend() bool {
	if b.spent.Add(retryCost) > retryReserve {
		b.spent.Add(-retryCost)
		return false
	}
	return true
}
