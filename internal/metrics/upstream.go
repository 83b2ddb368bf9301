package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/exchange"
)

// A Refusal is why weir did not send a request to its upstream.
type Refusal uint8

// The refusals.
const (
	PoolFull     Refusal = iota // and the queue too
	QueueTimeout                // it waited for as long as it could
	Overload                    // an automatic pool keeps its queue short
	BreakerOpen
	NoServer // all are drained or down
	refusals
)

func (r Refusal) String() string {
	return [...]string{"pool_full", "queue_timeout", "overload", "breaker_open", "no_server"}[r]
}

// Upstream counts the requests for one upstream.
type Upstream struct {
	traffic
	Name string
	// Retries is the number of times that a request went on to another server.
	Retries atomic.Uint64
	shed    [refusals]atomic.Uint64
	status  atomic.Pointer[func() client.UpstreamStatus]
}

// Observe counts a request that got a response with this status, or else failed with err.
func (u *Upstream) Observe(status int, err error, took time.Duration) {
	var failure *exchange.Error
	if err != nil {
		failure = exchange.AsError(err)
		status = failure.Status
	}
	u.observe(status, failure, took)
}

// Refuse counts a request that was not sent.
func (u *Upstream) Refuse(why Refusal) { u.shed[why].Add(1) }

// Shed returns how many requests were not sent.
func (u *Upstream) Shed() (n uint64) {
	for why := range refusals {
		n += u.shed[why].Load()
	}
	return n
}

// Watch names the source of the upstream's gauges, which is read at each scrape.
func (u *Upstream) Watch(status func() client.UpstreamStatus) { u.status.Store(&status) }

var (
	fetches        = describe("weir_upstream_requests_total", "Requests sent to an upstream, by status.", "upstream", "code")
	fetchTime      = describe("weir_upstream_duration_seconds", "Time until an upstream's response header.", "upstream")
	upstreamErrors = describe("weir_upstream_errors_total", "Requests that an upstream did not answer.", "upstream", "error")
	retries        = describe("weir_upstream_retries_total", "Times that a request went on to another server.", "upstream")
	shed           = describe("weir_upstream_shed_total", "Requests that weir refused to send.", "upstream", "reason")
	poolMax        = describe("weir_upstream_pool_max", "Requests that may be under way.", "upstream")
	poolActive     = describe("weir_upstream_pool_active", "Requests that hold a place in the pool.", "upstream")
	poolQueued     = describe("weir_upstream_pool_queued", "Requests waiting for a place in the pool.", "upstream")
	breakerState   = describe("weir_upstream_breaker_state", "0 if closed or off, 1 if open, 2 while traffic returns.", "upstream")
	serverUp       = describe("weir_upstream_server_up", "A server's addresses that are neither down nor ejected.", "upstream", "server")
	serverDrained  = describe("weir_upstream_server_drained", "A server's addresses that are drained.", "upstream", "server")
	serverActive   = describe("weir_upstream_server_active", "Connections in use to a server.", "upstream", "server")
)

func (u *Upstream) report(out chan<- prometheus.Metric) {
	u.collect(out, u.Name, fetches, upstreamErrors, fetchTime)
	out <- counter(retries, u.Retries.Load(), u.Name)
	for why := range refusals {
		out <- counter(shed, u.shed[why].Load(), u.Name, why.String())
	}
	read := u.status.Load()
	if read == nil {
		return
	}
	status := (*read)()
	out <- gauge(poolMax, status.Pool.Max, u.Name)
	out <- gauge(poolActive, status.Pool.Active, u.Name)
	out <- gauge(poolQueued, status.Pool.Queued, u.Name)
	out <- gauge(breakerState, map[string]int{"open": 1, "recovering": 2}[status.Breaker], u.Name)

	servers := map[string]struct{ up, drained, active int }{} // by URL, since addresses come and go
	for _, s := range status.Servers {
		sum := servers[s.URL]
		if s.Health == "up" {
			sum.up++
		}
		if s.Drained {
			sum.drained++
		}
		sum.active += s.Active
		servers[s.URL] = sum
	}
	for url, sum := range servers {
		out <- gauge(serverUp, sum.up, u.Name, url)
		out <- gauge(serverDrained, sum.drained, u.Name, url)
		out <- gauge(serverActive, sum.active, u.Name, url)
	}
}
