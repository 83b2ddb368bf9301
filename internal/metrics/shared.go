package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirproxy/weir/client"
)

var (
	storeHits      = describe("weir_store_hits_total", "Keys that a shared store has answered.", "store")
	storeMisses    = describe("weir_store_misses_total", "Keys that went on from a shared store to the upstream.", "store")
	storeErrors    = describe("weir_store_errors_total", "Calls to a shared store that failed or timed out.", "store")
	shardUp        = describe("weir_store_shard_up", "1 while a shard is in use.", "store", "shard")
	filterReady    = describe("weir_filter_ready", "1 while a filter refuses ids.", "filter")
	filterIDs      = describe("weir_filter_ids", "Ids in a filter's last good list.", "filter")
	filterFailures = describe("weir_filter_load_failures_total", "Loads of a filter's list that failed.", "filter")
)

type collector func(chan<- prometheus.Metric)

func (collector) Describe(chan<- *prometheus.Desc)       {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

// WatchStores reports on the shared stores, which it reads at each scrape.
func (r *Registry) WatchStores(read func() []client.StoreStatus) {
	r.prometheus.MustRegister(collector(func(out chan<- prometheus.Metric) {
		for _, s := range read() {
			out <- counter(storeHits, s.Hits, s.Name)
			out <- counter(storeMisses, s.Misses, s.Name)
			out <- counter(storeErrors, s.Errors, s.Name)
			for _, shard := range s.Shards {
				out <- flag(shardUp, shard.Up, s.Name, shard.Name)
			}
		}
	}))
}

// WatchFilters is the same for the filters.
func (r *Registry) WatchFilters(read func() []client.FilterStatus) {
	r.prometheus.MustRegister(collector(func(out chan<- prometheus.Metric) {
		for _, f := range read() {
			out <- flag(filterReady, f.State == client.FilterReady, f.Name)
			out <- gauge(filterIDs, f.IDs, f.Name)
			out <- counter(filterFailures, f.Failures, f.Name)
		}
	}))
}

func flag(desc *prometheus.Desc, set bool, labels ...string) prometheus.Metric {
	if set {
		return gauge(desc, 1, labels...)
	}
	return gauge(desc, 0, labels...)
}
