package node

import (
	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/metrics"
)

// register adds the metrics that belong to no route or upstream.
func (n *Node) register(r *metrics.Registry) {
	r.WatchStores(n.state.stores.Status)
	r.WatchFilters(n.state.filters.Status)
	// Only the node that runs the bus reports on it, so that a sum over all nodes is right.
	r.WatchWorks(func() (status client.Status, runsHere bool) {
		runsHere = n.state.desk.Here() != nil
		if runsHere {
			works := n.state.desk.Report()
			status.Bus = works.Bus
			status.Queues = works.Queues
			status.Schedules = works.Schedules
		}
		return status, runsHere
	})
	r.WatchCluster(n.state.clusterStatus)
	r.Gauge("weir_connections", "Clients' open connections.",
		func() float64 { return float64(n.clients.Connections()) })
	r.Counter("weir_tls_handshake_failures_total", "Clients' TLS handshakes that failed or timed out.",
		func() float64 { return float64(n.clients.FailedHandshakes()) })
	r.Gauge("weir_tls_expiry_timestamp_seconds", "When the first of the certificates expires; 0 if there are none.",
		func() float64 { return float64(max(0, n.certs.FirstExpiry().Unix())) })
	r.Gauge("weir_cache_entries", "Entries in the memory cache.",
		func() float64 { return float64(n.store.Stats().Entries) })
	r.Gauge("weir_cache_bytes", "Memory that the cache's entries hold.",
		func() float64 { return float64(n.store.Stats().Bytes) })
	r.Counter("weir_cache_evictions_total", "Entries dropped for lack of room.",
		func() float64 { return float64(n.store.Stats().Evictions) })
	r.Counter("weir_cache_purges_total", "Purges, and invalidations by writes.",
		func() float64 { return float64(n.store.Stats().Purges) })
	r.Counter("weir_reload_failures_total", "Reloads that were refused.",
		func() float64 { return float64(n.failedReloads.Load()) })
	r.Counter("weir_access_log_dropped_total", "Access log lines lost because the destination did not keep up.",
		func() float64 { return float64(n.log.Dropped()) })
}
