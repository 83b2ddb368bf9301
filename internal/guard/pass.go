package guard

import (
	"cmp"
	"hash/maphash"
	"net/http"
	"time"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

// A Pass is what one request has been granted by its route's limits.
type Pass struct {
	// Divert is the upstream to use in place of the route's, if the request is over a limit that has one.
	Divert string

	limits *limits
	keys   [config.MaxLimits]uint64 // under which each limiter counts the request; zero if it does not
	wait   time.Duration
}

var keySeed = maphash.MakeSeed()

// charge counts the request against the limiters of one stage. If one refuses it, it costs the others nothing.
func (p *Pass) charge(req *exchange.Request, now stage) error {
	for i := range p.limits.all {
		l := &p.limits.all[i]
		if l.stage != now {
			continue
		}
		key, err := l.keyOf(req)
		if err != nil {
			return err
		}
		hash := max(maphash.Bytes(keySeed, key), 1)
		wait, ok := time.Duration(0), true
		if l.counts != nil {
			ok = l.counts.Enter(hash, l.Concurrent)
		} else if l.Rate.Amount > 0 {
			wait, ok = l.take(key, hash)
		}
		switch {
		case ok:
			p.keys[i], p.wait = hash, max(p.wait, wait)
		case l.Divert != "":
			p.Divert = cmp.Or(p.Divert, l.Divert)
		default:
			p.refund(req)
			return l.refusal(wait)
		}
	}
	return nil
}

func (l *limiter) refusal(wait time.Duration) error {
	detail := "too many requests; slow down"
	if l.counts != nil {
		detail = "too many requests are under way"
	}
	return &exchange.Error{
		Status: http.StatusTooManyRequests, Code: "http_request_error", Detail: detail, RetryAfter: exchange.RetryIn(wait - l.Delay),
	}
}

func (p *Pass) refund(req *exchange.Request) {
	for i := range p.limits.all {
		if l := &p.limits.all[i]; p.keys[i] != 0 && l.Rate.Amount > 0 {
			l.buckets.Refund(p.keys[i], l.pace, 1)
			if key, _ := l.keyOf(req); l.shared != nil { // it has been read before
				l.takeShared(key, -1)
			}
		}
	}
}

// awaitTurn keeps the turn of a client that leaves: later ones are spaced behind it already.
func (p *Pass) awaitTurn(req *exchange.Request) error {
	if p.wait == 0 {
		return nil
	}
	return exchange.Pause(req, time.After(p.wait))
}

// leave ends the request for the limits on concurrency.
func (p *Pass) leave() {
	for i := range p.limits.all {
		if l := &p.limits.all[i]; p.keys[i] != 0 && l.counts != nil {
			l.counts.Leave(p.keys[i])
		}
	}
}

// pay waits until the limits on bandwidth allow some more bytes.
func (p *Pass) pay(client exchange.Client, bytes int) error {
	var longest time.Duration
	for i := range p.limits.all {
		if l := &p.limits.all[i]; l.Bandwidth.Amount > 0 {
			wait, _ := l.buckets.Take(p.keys[i], l.pace, int64(bytes), config.Forever)
			longest = max(longest, wait)
		}
	}
	if longest == 0 {
		return nil
	}
	_, err := exchange.Await(client, time.After(longest))
	return err
}
