package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"
)

// A setup is what may differ between the rows of one table. Its values also label the rows.
type setup struct {
	Protocol string // Plain HTTP/1.1 if empty.
	Guard    string
	Pool     string
	Merge    string // How nginx makes a page.
	Store    string
	Policy   string
	Memory   string // For the cache.
	Trace    string // Which of the scenario's traces.

	shape
	traffic
}

const (
	overTLS = "TLS"
	overH2  = "HTTP/2"
)

func (s setup) TLS() bool { return s.Protocol != "" }

func (s setup) H2() bool { return s.Protocol == overH2 }

// A row asks for a server, by name, in a setup.
type row struct {
	server string
	setup  setup
}

// pairs puts nginx beside weir in each setup.
func pairs(setups ...setup) []row {
	var rows []row
	for _, s := range setups {
		rows = append(rows, row{subject, s}, row{"nginx", s})
	}
	return rows
}

// An entrant is a row whose server is among those to be measured.
type entrant struct {
	server
	setup
}

// A labelList has the words for how a row differs from the plain one.
type labelList []string

func (l *labelList) addIf(applies bool, text string) {
	if applies {
		*l = append(*l, text)
	}
}

func (e entrant) String() string {
	labels := labelList{e.name, e.Protocol, e.Guard, e.Pool, e.Merge, e.Store, e.Policy, e.Memory, e.Trace}
	labels = slices.Concat(labels, e.words(), e.labels())
	return strings.Join(slices.DeleteFunc(labels, func(label string) bool { return label == "" }), ", ")
}

// A contest is one scenario, cut to what the command line asks for.
type contest struct {
	*rig

	scenario scenario
	servers  []server
	entrants []entrant
	only     string
	rounds   int
	duration time.Duration
	shards   map[string][]string // The addresses of each kind of store.
	receiver string              // The address that messages are pushed to.
	disk     string              // Where a bus keeps its data.
}

func newContest(r *rig, sc scenario, p plan) contest {
	c := contest{rig: r, scenario: sc, servers: p.servers, only: p.only, entrants: sc.entrants(p.servers), rounds: p.rounds, duration: p.duration}
	if sc.maxRounds > 0 {
		c.rounds = min(c.rounds, sc.maxRounds)
	}
	if sc.Bus() {
		c.disk, c.scenario.messages = p.disk, cmp.Or(p.messages, sc.messages)
	}
	return c
}

// entrants are the scenario's rows whose servers are among some.
func (sc scenario) entrants(among []server) []entrant {
	var all []entrant
	for _, s := range among {
		if sc.rows == nil && !s.byRowOnly {
			all = append(all, entrant{server: s})
		}
	}
	for _, row := range sc.rows {
		if i := slices.IndexFunc(among, func(s server) bool { return s.name == row.server }); i >= 0 {
			all = append(all, entrant{among[i], row.setup})
		}
	}
	return all
}

// run gives a bus and its clients both cores, since a broker overlaps its work with waiting for the disk.
func (c contest) run(ctx context.Context) (tables string, err error) {
	if c.scenario.Bus() {
		if err := verifyDisk(c.disk); err != nil {
			return "", err
		}
		c.rig = c.shared()
	}
	if err := pinSelf(c.loadCores); err != nil {
		return "", err
	}
	return c.scenario.run(ctx, c)
}

// busTime is the length of a turn that goes by time. A disk's pauses need longer than a cache's to even out.
func (c contest) busTime() time.Duration { return 3 * c.duration }

// enter starts an entrant in front of the origin and any backends.
func (c contest) enter(ctx context.Context, e entrant, backends ...*instance) (*instance, error) {
	at := site{scenario: c.scenario, setup: e.setup, Origin: c.origin.Listen, Shards: c.shards[e.Store], Receiver: c.receiver, disk: c.disk}
	if c.scenario.trace != nil {
		at.requests = c.scenario.trace(e.setup)
	}
	for _, b := range backends {
		at.Backends = append(at.Backends, b.Listen)
	}
	return c.arrange(ctx, e, at)
}

// takeTurns measures each entrant once in a round, so that a slow spell of the machine falls on all of them.
// It returns the measurements by entrant, then by round.
func takeTurns[T any](ctx context.Context, c contest, measure func(context.Context, entrant) (T, error)) ([][]T, error) {
	all := make([][]T, len(c.entrants))
	for round := range c.rounds {
		log.Printf("%s: round %d of %d", c.scenario, round+1, c.rounds)
		for i, e := range c.entrants {
			got, err := measure(ctx, e)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", e, err)
			}
			all[i] = append(all[i], got)
		}
	}
	return all, nil
}

// pause waits for d, or until ctx ends, which the caller's next step then reports.
func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
