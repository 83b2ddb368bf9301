package demo

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"
)

// A tally counts what one side's visitors see.
type tally struct {
	mu sync.Mutex
	seen
}

type seen struct {
	// These are since the last reading.
	waits            []time.Duration // of the pages that were served
	failed, degraded int64
	price            string // on the featured product's latest page

	ordersTaken, ordersLost int64
}

func (t *tally) countPage(sku int, page productPage, took time.Duration, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.failed++
		return
	}
	t.waits = append(t.waits, took)
	if page.degraded {
		t.degraded++
	}
	if sku == featured {
		t.price = page.Price.Price.String()
	}
}

func (t *tally) countOrder(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		t.ordersTaken++
	} else {
		t.ordersLost++
	}
}

// A reading is one side's counts over a short time.
type reading struct {
	seen
	over                time.Duration
	requests, delivered int64 // as the services have counted them
	queued              int64
}

func (s *side) takeReading(over time.Duration) reading {
	s.mu.Lock()
	r := reading{seen: s.seen, over: over, requests: s.takeRequests(), delivered: s.orders.Load()}
	s.seen = seen{ordersTaken: r.ordersTaken, ordersLost: r.ordersLost}
	s.mu.Unlock()
	slices.Sort(r.waits)
	return r
}

func (r reading) perSecond(n int64) string { return fmt.Sprintf("%.0f", float64(n)/r.over.Seconds()) }

func (r reading) wait(percentile int) string {
	if len(r.waits) == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f", r.waits[len(r.waits)*percentile/100].Seconds()*1000)
}

// A figure is a row of the table. Its key names it in a plain line.
type figure struct{ Key, Label, Without, With string }

func compare(without, with reading) []figure {
	row := func(key, label string, of func(reading) any) figure {
		return figure{key, label, fmt.Sprint(of(without)), fmt.Sprint(of(with))}
	}
	return []figure{
		row("backend/s", "backend requests a second", func(r reading) any { return r.perSecond(r.requests) }),
		row("pages/s", "pages served a second", func(r reading) any { return r.perSecond(int64(len(r.waits))) }),
		row("degraded/s", "of those, stale or fallback", func(r reading) any { return r.perSecond(r.degraded) }),
		row("failed/s", "pages failed a second", func(r reading) any { return r.perSecond(r.failed) }),
		row("p50_ms", "wait for a page, median (ms)", func(r reading) any { return r.wait(50) }),
		row("p99_ms", "wait for a page, 99% (ms)", func(r reading) any { return r.wait(99) }),
		row("price", "price that visitors see", func(r reading) any { return cmp.Or(r.price, "-") }),
		row("orders", "orders taken", func(r reading) any { return r.ordersTaken }),
		row("lost", "orders lost", func(r reading) any { return r.ordersLost }),
		row("queued", "orders waiting in the queue", func(r reading) any { return r.queued }),
		row("delivered", "orders delivered", func(r reading) any { return r.delivered }),
	}
}

// measure compares the sides over the time since it was last called.
func (d *demo) measure(over time.Duration) {
	without, with := d.without.takeReading(over), d.with.takeReading(over)
	for _, queue := range d.gateway.node.Status().Queues {
		with.queued += int64(queue.Backlog)
	}
	d.figures.Store(new(compare(without, with)))
}
