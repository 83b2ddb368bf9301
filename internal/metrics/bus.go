package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirproxy/weir/client"
)

var (
	busPublished  = describe("weir_bus_published_total", "Messages accepted, without duplicates.")
	busDuplicates = describe("weir_bus_duplicates_total", "Publishes that repeated an idempotency key.")
	busUnrouted   = describe("weir_bus_unrouted_total", "Messages accepted that no group wanted.")
	busRefused    = describe("weir_bus_refused_total", "Messages refused with 503.")
	busDelayed    = describe("weir_bus_delayed", "Messages whose delay has not ended.")
	busKeys       = describe("weir_bus_idempotency_keys", "Idempotency keys in memory.")
	busBytes      = describe("weir_bus_bytes", "Size of what counts toward max_disk.")
	busMaxBytes   = describe("weir_bus_max_bytes", "The max_disk in force.")
	busFull       = describe("weir_bus_full", "1 while publishers are refused for lack of room.")
	listeners     = describe("weir_bus_listeners", "Readers of the live broadcast.")
	listenersCut  = describe("weir_bus_listeners_cut_total", "Readers of the live broadcast that fell too far behind.")
)

// WatchWorks reports on the bus, the queues and the schedules, which it reads at each scrape.
func (r *Registry) WatchWorks(read func() (_ client.Status, runsHere bool)) {
	r.prometheus.MustRegister(collector(func(out chan<- prometheus.Metric) {
		if status, runsHere := read(); runsHere {
			reportBus(out, status.Bus)
			reportJobs(out, status.Queues, status.Schedules)
		}
	}))
}

func reportBus(out chan<- prometheus.Metric, b client.BusStatus) {
	out <- counter(busPublished, b.Published)
	out <- counter(busDuplicates, b.Duplicates)
	out <- counter(busUnrouted, b.Unrouted)
	out <- counter(busRefused, b.Refused)
	out <- gauge(busDelayed, b.Delayed)
	out <- gauge(busKeys, b.Keys)
	out <- gauge(busBytes, int(b.Bytes))
	out <- gauge(busMaxBytes, int(b.MaxBytes))
	out <- flag(busFull, b.Full != "")
	out <- gauge(listeners, b.Listeners)
	out <- counter(listenersCut, b.ListenersCut)
	for _, g := range b.Groups {
		groups.report(out, g.GroupState)
		out <- gauge(groupDead, g.Dead, g.Name)
		out <- flag(groupStalled, g.Stalled != "", g.Name)
		out <- counter(groups.outcomes, g.Totals.Skipped, g.Name, "skipped")
	}
}
