package metrics

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const ms = time.Millisecond

var bounds = [...]time.Duration{
	ms / 10, ms / 2, ms, 5 * ms / 2, 5 * ms, 10 * ms, 25 * ms, 50 * ms, 100 * ms, 250 * ms, 500 * ms,
	1000 * ms, 2500 * ms, 5000 * ms, 10_000 * ms, 30_000 * ms,
}

// LatencyBounds returns the upper ends of all but the last of a histogram's buckets, in seconds.
func LatencyBounds() []float64 {
	seconds := make([]float64, len(bounds))
	for i, bound := range bounds {
		seconds[i] = bound.Seconds()
	}
	return seconds
}

// A histogram of durations costs two additions an observation. Its sum may lag its counts in a scrape.
type histogram struct {
	microseconds atomic.Int64
	counts       [len(bounds) + 1]atomic.Uint64
}

func (h *histogram) observe(d time.Duration) {
	i := 0
	for i < len(bounds) && d > bounds[i] {
		i++
	}
	h.counts[i].Add(1)
	h.microseconds.Add((d + time.Microsecond/2).Microseconds())
}

func (h *histogram) metric(desc *prometheus.Desc, labels ...string) prometheus.Metric {
	var count uint64
	buckets := map[float64]uint64{}
	for i := range h.counts {
		count += h.counts[i].Load()
		if i < len(bounds) {
			buckets[bounds[i].Seconds()] = count
		}
	}
	return prometheus.MustNewConstHistogram(desc, count, float64(h.microseconds.Load())/1e6, buckets, labels...)
}
