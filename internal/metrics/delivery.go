package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirproxy/weir/client"
)

// A deliveries is the metrics that groups and queues have alike.
type deliveries struct {
	backlog, bytes, inFlight, oldest, paused, detached, delivered, outcomes *prometheus.Desc
}

func deliveriesOf(noun string) deliveries {
	of := func(name, help string, labels ...string) *prometheus.Desc {
		return describe("weir_"+noun+"_"+name, help, append([]string{noun}, labels...)...)
	}
	return deliveries{
		of("backlog", "Work that has not ended."), of("backlog_bytes", "Size of the backlog."), of("in_flight", "Attempts under way."),
		of("oldest_age_seconds", "Age of the oldest in the backlog."), of("paused", "1 while it is paused."), of("detached", "1 while it only keeps its backlog."),
		of("delivered_total", "Attempts begun."), of("outcomes_total", "Work acked, retried, dead or skipped.", "outcome"),
	}
}

func (d deliveries) report(out chan<- prometheus.Metric, s client.GroupState) {
	out <- gauge(d.backlog, s.Backlog, s.Name)
	out <- gauge(d.bytes, int(s.BacklogBytes), s.Name)
	out <- gauge(d.inFlight, s.InFlight, s.Name)
	out <- prometheus.MustNewConstMetric(d.oldest, prometheus.GaugeValue, s.OldestAge, s.Name)
	out <- flag(d.paused, s.Paused, s.Name)
	out <- flag(d.detached, s.Detached != "", s.Name)
	out <- counter(d.delivered, s.Totals.Delivered, s.Name)
	out <- counter(d.outcomes, s.Totals.Acked, s.Name, "acked")
	out <- counter(d.outcomes, s.Totals.Retried, s.Name, "retried")
	out <- counter(d.outcomes, s.Totals.Dead, s.Name, "dead")
}

var (
	groups, queues = deliveriesOf("group"), deliveriesOf("queue")

	groupDead    = describe("weir_group_dead_letters", "Dead letters kept.", "group")
	groupStalled = describe("weir_group_stalled", "1 while RabbitMQ gives it no messages.", "group")
	queueJobs    = describe("weir_queue_jobs", "Jobs on record, by state.", "queue", "state")
	nextTick     = describe("weir_schedule_next_timestamp_seconds", "When the next tick is due, which is past while it waits.", "schedule")
)

func reportJobs(out chan<- prometheus.Metric, all []client.Queue, schedules []client.ScheduleStatus) {
	for _, q := range all {
		queues.report(out, q.GroupState)
		for state, n := range q.States {
			out <- gauge(queueJobs, n, q.Name, string(state))
		}
	}
	for _, s := range schedules {
		out <- gauge(nextTick, int(s.Next.Unix()), s.Name)
	}
}
