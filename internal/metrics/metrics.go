// Package metrics counts what routes and upstreams do, for Prometheus and for the status call.
// Every label takes its values from the configuration or from a fixed list.
package metrics

import (
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirproxy/weir/internal/exchange"
)

// traffic is what routes and upstreams both count.
type traffic struct {
	latency  histogram
	statuses [1000]atomic.Uint64

	mu     sync.Mutex
	errors map[string]uint64 // by RFC 9209 error type
}

func (t *traffic) observe(status int, err *exchange.Error, took time.Duration) {
	t.statuses[status].Add(1)
	t.latency.observe(took)
	if err != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.errors == nil {
			t.errors = map[string]uint64{}
		}
		t.errors[err.Code]++
	}
}

// Totals returns the number of requests, and how many of them ended in a 5xx.
func (t *traffic) Totals() (requests, failures uint64) {
	for status := range t.statuses {
		n := t.statuses[status].Load()
		requests += n
		if status/100 == 5 {
			failures += n
		}
	}
	return requests, failures
}

// Latency returns the number of requests in each bucket of [LatencyBounds].
func (t *traffic) Latency() []uint64 {
	counts := make([]uint64, len(t.latency.counts))
	for i := range counts {
		counts[i] = t.latency.counts[i].Load()
	}
	return counts
}

func (t *traffic) collect(out chan<- prometheus.Metric, name string, requests, errors, latency *prometheus.Desc) {
	for status := range t.statuses {
		if n := t.statuses[status].Load(); n > 0 || status == 200 {
			out <- counter(requests, n, name, strconv.Itoa(status))
		}
	}
	t.mu.Lock()
	failed := maps.Clone(t.errors)
	t.mu.Unlock()
	for code, n := range failed {
		out <- counter(errors, n, name, code)
	}
	out <- t.latency.metric(latency, name)
}

// Route counts one route's exchanges.
type Route struct {
	traffic
	outcomes         [exchange.Outcomes]atomic.Uint64
	sent             atomic.Uint64
	stale, fallbacks atomic.Uint64
	degraded         atomic.Uint64 // without the parts of pages
	// Waiters is the number of requests that are waiting for another's fetch.
	Waiters atomic.Int64
	// Coalesced is the number of requests that have done so.
	Coalesced atomic.Uint64
}

// Observe counts an exchange that has ended.
func (r *Route) Observe(resp *exchange.Response, took time.Duration) {
	r.observe(resp.Status, resp.Err, took)
	r.sent.Add(uint64(resp.Sent))
	if resp.Degraded != "" {
		r.degraded.Add(1)
	}
	r.ObservePart(resp)
}

// ObservePart counts how a part of a page was answered.
func (r *Route) ObservePart(resp *exchange.Response) {
	r.outcomes[resp.Cache.Outcome].Add(1)
	switch resp.Degraded {
	case "":
	case exchange.DegradedStale:
		r.stale.Add(1)
	default:
		r.fallbacks.Add(1)
	}
}

// Degraded returns how many responses have hidden a failure, without the parts of pages and with them.
func (r *Route) Degraded() (requests, answers uint64) {
	return r.degraded.Load(), r.stale.Load() + r.fallbacks.Load()
}

// Outcome returns how many requests the cache answered in this way.
func (r *Route) Outcome(o exchange.Outcome) uint64 { return r.outcomes[o].Load() }
