package faults

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

const (
	resumeLimit  = 10 * time.Second
	refusalLimit = 3 * time.Second
	spreadLimit  = 100 * time.Millisecond
)

// timeQuietSpell times purges under traffic and without faults, when no tick may be missed either.
func (r *run) timeQuietSpell() {
	var took []time.Duration
	began := time.Now()
	for i := range 300 {
		took = append(took, r.timePurge(r.nodes[i%len(r.nodes)])...)
		time.Sleep(10 * time.Millisecond)
	}
	slices.Sort(took)
	p50, p99 := took[len(took)/2], took[len(took)*99/100]
	r.t.Logf("purges reach the other nodes in %v at p50, %v at p99 and %v at most, of %d",
		p50.Round(10*time.Microsecond), p99.Round(10*time.Microsecond), slices.Max(took).Round(10*time.Microsecond), len(took))
	if p99 >= spreadLimit {
		r.t.Errorf("purges take over %v at p99", spreadLimit)
	}
	due := r.Terms.tickOf(time.Now()) - r.Terms.tickOf(began)
	time.Sleep(r.Terms.Tick)
	jobs, _, _ := r.list(r.nodes[0], url.Values{"queue": {ticks}, "limit": {"1000"}})
	if made := len(filter(jobs, func(j record) bool { return j.Created.After(began) })); made < int(due) {
		r.t.Errorf("%d ticks have made %d jobs", due, made)
	}
}

// longestStall returns the longest time within a span in which one of some nodes has confirmed none of a kind of write.
func (h history) longestStall(nodes, kinds []string, during span) (longest time.Duration) {
	for _, node := range nodes {
		for _, kind := range kinds {
			times := []moment{during.Began, during.Ended}
			for _, c := range filter(h.writesOn(node, kind, during.Began), call.ok) {
				times = append(times, min(c.Ended, during.Ended))
			}
			slices.Sort(times)
			for i := range times[1:] {
				longest = max(longest, times[i+1]-times[i])
			}
		}
	}
	return longest
}

// slowestRefusal returns the longest that a node has kept a write waiting that it must refuse.
func (h history) slowestRefusal(f fault) (slowest time.Duration) {
	nodes, kinds := f.refused()
	for _, node := range nodes {
		for _, kind := range kinds {
			for _, c := range h.writesOn(node, kind, f.Began) {
				slowest = max(slowest, min(c.Ended, f.Ended)-max(c.Began, f.Began))
			}
		}
	}
	return slowest
}

// holdToLimits reports the worst times for each kind of fault. Healing may bring another election, so the nodes that
// have served are held to the limit through it. The others must only come back.
func (r *run) holdToLimits(h history) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "fault\ttimes\twrites resume\tslowest 503\tall nodes write after healing")
	faults := groupBy(h.Faults, func(f fault) string { return f.Kind })
	for _, first := range h.Faults[:len(faults)] {
		var resume, refusal, healing time.Duration
		for _, f := range faults[first.Kind] {
			resume = max(resume, h.longestStall(f.Serving, f.served(), span{f.Struck, f.Recovered}))
			refusal = max(refusal, h.slowestRefusal(f))
			healing = max(healing, h.longestStall(names(r.nodes), allWrites, span{f.Healed, f.Recovered}))
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n", first.Kind, len(faults[first.Kind]), seconds(resume), seconds(refusal), seconds(healing))
		if resume > resumeLimit {
			r.t.Errorf("%s: writes take over %v to resume", first.Kind, resumeLimit)
		}
		if refusal > refusalLimit && !first.NoBroker {
			r.t.Errorf("%s: a minority takes over %v to refuse", first.Kind, refusalLimit)
		}
	}
	table.Flush()
	r.t.Log("\n" + text.String())
}

func seconds(d time.Duration) string {
	if d == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}

func (h history) summary() string {
	return fmt.Sprintf("%d faults; %d writes confirmed, %d of them as duplicates, and %d left open; %d deliveries and %d confirmed acks; %d jobs; %d purges stored; %d reads",
		len(h.Faults), len(filter(h.Writes, write.ok)), len(filter(h.Writes, func(w write) bool { return w.Duplicate })), len(filter(h.Writes, write.isOpen)),
		len(h.Attempts), len(filter(h.Attempts, attempt.isAcked)), len(h.Records), len(filter(h.Purges, purge.ok)), len(filter(h.Reads, read.ok)))
}
