package faults

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/url"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
)

// A scenario is a system, and the faults that it meets in the short form, and beside those in the long one.
type scenario struct {
	layout
	short, long []string
}

func (sc scenario) kinds() []string {
	if !*long && *only == "" {
		return sc.short
	}
	return filter(slices.Concat(sc.short, sc.long), regexp.MustCompile(*only).MatchString)
}

// play is the life of a run.
func (sc scenario) play(t *testing.T) {
	if len(sc.kinds()) == 0 {
		t.Skip("it has no faults in this form; see -long")
	}
	enclosed(t, func() {
		r := begin(t, sc.layout)
		if *long && len(r.nodes) > 1 {
			r.timeQuietSpell()
		}
		for _, kind := range slices.Repeat(sc.kinds(), *rounds) {
			if !r.suffer(kind) {
				break
			}
		}
		h := r.finish()
		for rule, violations := range groupBy(check(h), func(v violation) string { return v.rule }) {
			t.Errorf("%s: %d times", rule, len(violations))
			for _, v := range violations[:min(len(violations), 8)] {
				t.Log(v.detail)
			}
		}
		t.Log(h.summary())
		if *long {
			r.holdToLimits(h)
		}
	})
}

// A run is a system under traffic.
type run struct {
	*traffic
	dice *rand.Rand // of the faults alone, so that a seed repeats them
}

func begin(t *testing.T, l layout) *run {
	s := newSystem(t, l)
	start(s.servers...)
	start(s.nodes...)
	r := &run{dice: s.dice(), traffic: startTraffic(s)}
	if err := r.awaitHealth(); err != nil {
		t.Fatalf("the system does not come up: %v", err)
	}
	return r
}

// suffer strikes a fault and heals it. It reports whether the system has recovered.
func (r *run) suffer(kind string) bool {
	time.Sleep(upTo(r.dice, time.Second))
	owner := r.owner()
	f := fault{Kind: kind, Struck: r.now()}
	b := strikes[kind](stage{r.system, r.dice, owner})
	f.Began, f.Victims, f.Serving, f.Minority = r.now(), names(b.victims), names(b.serving), names(b.minority)
	f.NoBroker = b.noBroker
	time.Sleep(b.lasts)
	if err := await(func() error { return r.sofar().copesWith(f, f.Began+b.lasts/2) }); err != nil {
		r.t.Errorf("during %q: %v", kind, err)
	}
	if *long && len(b.minority) > 0 { // for refusals of calls that come when the node knows, and for its cache to fall behind
		time.Sleep(f.Began + 2*lately - r.now())
	}
	f.Ended = r.now()
	b.heal()
	f.Healed = r.now()
	err := r.awaitHealth()
	f.Recovered = r.now()
	note(r.recorder, &r.Faults, f)
	r.t.Logf("%v: %s %v, with %s as the owner; all works %.1fs after", span{f.Struck, f.Healed}, kind, f.Victims, owner.name, (f.Recovered - f.Healed).Seconds())
	if err != nil {
		r.t.Errorf("after %q: %v", kind, err)
	}
	return err == nil
}

// owner returns the node that was last said to be the owner. Nodes on an external NATS are not named by the file, so
// it goes by who has pushed.
func (r *run) owner() *process {
	pushes := filter(r.sofar().Attempts, func(a attempt) bool { return r.Terms.lane(a.Lane).Pushed })
	return r.nodes[slices.Index(names(r.nodes), pushes[len(pushes)-1].Given.Node)]
}

// awaitHealth waits until each node has caught up and takes all kinds of writes, and each lane moves.
func (r *run) awaitHealth() error {
	since := r.now()
	return await(func() error {
		h := r.sofar()
		return cmp.Or(h.confirms(names(r.nodes), allWrites, since), h.delivers(lanes, since), h.hasCaughtUp(names(r.nodes), since))
	})
}

// finish lets the work run out, looks at all pages and jobs once more, and returns the whole history.
func (r *run) finish() history {
	r.gentle.Store(true)
	r.writers.stop()
	time.Sleep(countLag)
	if err := await(r.isDrained); err != nil {
		r.t.Errorf("the work does not run out: %v", err)
	}
	since := r.now() + lately
	if err := await(func() error { return r.sofar().hasCaughtUp(names(r.nodes), since) }); err != nil {
		r.t.Error(err)
	}
	// A write that was open may have landed meanwhile.
	if !r.t.Failed() {
		must(r.t, await(r.isDrained))
	}
	r.others.stop()
	must(r.t, await(r.listAll))
	for page := range maps.Keys(groupBy(r.sofar().Purges, func(p purge) int { return p.Page })) {
		for _, node := range r.nodes {
			r.read(node, page)
		}
	}
	return r.sofar()
}

func (r *run) isDrained() error {
	report, status := r.status(pick(r.dice, r.nodes))
	var states []client.GroupState
	for _, g := range status.Bus.Groups {
		states = append(states, g.GroupState)
	}
	for _, q := range status.Queues {
		states = append(states, q.GroupState)
	}
	if report.Owner == "" || len(states) < len(lanes) {
		return fmt.Errorf("%s knows of no groups: %s", report.Node, report.Error)
	}
	var left []error
	for _, s := range filter(states, func(s client.GroupState) bool { return s.Backlog != 0 || s.InFlight != 0 }) {
		left = append(left, fmt.Errorf("%s has a backlog of %d, with %d in flight", s.Name, s.Backlog, s.InFlight))
	}
	return errors.Join(left...)
}

func (r *run) listAll() error {
	var all []record
	for query := (url.Values{"limit": {"1000"}}); ; {
		records, cursor, c := r.list(pick(r.dice, r.nodes), query)
		if !c.ok() {
			return fmt.Errorf("jobs cannot be listed: %s", c.Error)
		}
		all = append(all, records...)
		if cursor == "" {
			break
		}
		query.Set("cursor", cursor)
	}
	for _, record := range all {
		note(r.recorder, &r.Records, record)
	}
	return nil
}
