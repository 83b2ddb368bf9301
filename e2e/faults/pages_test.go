package faults

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/client"
)

// pages are the origin's content, which is each page's version. A few hot ones change all the time, so that fetches
// race with purges. Each of the others changes once, so that no later purge covers up one that a node has missed.
type pages struct {
	mu       sync.Mutex
	versions map[int]int
	used     atomic.Int64 // of those that change once
}

const (
	hotPages = 3
	// warmPages is how many each node has cached before they change, which lasts through any fault.
	warmPages = 200
)

func (p *pages) next() int { return hotPages + int(p.used.Add(1)) }

// change returns a page's new version.
func (p *pages) change(page int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.versions == nil {
		p.versions = map[int]int{}
	}
	p.versions[page]++
	return p.versions[page]
}

func (p *pages) serve(w http.ResponseWriter, req *http.Request) {
	page, _ := strconv.Atoi(req.PathValue("page"))
	p.mu.Lock()
	version := p.versions[page]
	p.mu.Unlock()
	if page <= hotPages {
		time.Sleep(rand.N(40 * time.Millisecond))
	}
	_ = json.NewEncoder(w).Encode(number{N: version})
}

func (tr *traffic) purgeSome(dice *rand.Rand, node *process) {
	if dice.IntN(3) == 0 {
		tr.purge(node, 1+dice.IntN(hotPages), false)
	} else {
		tr.purge(node, tr.pages.next(), dice.IntN(3) == 0)
	}
}

func (tr *traffic) purge(node *process, page int, byEvent bool) purge {
	p := purge{Page: page, Version: tr.pages.change(page), ByEvent: byEvent}
	if byEvent {
		p.call = tr.ask(node, "/v1/topics/"+pageEvents, number{N: page}, nil)
	} else {
		p.call = tr.ask(node, "/v1/purge", client.Purge{Tags: []string{fmt.Sprint("page:", page)}}, nil)
	}
	note(tr.recorder, &tr.Purges, p)
	tr.read(node, page)
	return p
}

func (tr *traffic) read(node *process, page int) read {
	var version number
	r := read{call: tr.ask(node, fmt.Sprint("/page/", page), nil, &version), Page: page}
	r.Version = version.N
	note(tr.recorder, &tr.Reads, r)
	return r
}

func (tr *traffic) startReaders() {
	for _, node := range tr.nodes {
		tr.others.repeat(60*time.Millisecond, func(dice *rand.Rand) { tr.read(node, 1+dice.IntN(hotPages)) })
		tr.keepWarm(node)
		tr.watch(node)
	}
}

func (tr *traffic) keepWarm(node *process) {
	warm, starts := 0, int64(0)
	tr.others.repeat(200*time.Millisecond, func(*rand.Rand) {
		used := hotPages + int(tr.pages.used.Load())
		if now := node.starts.Load(); now != starts {
			warm, starts = used, now
		}
		for warm < used+warmPages && tr.read(node, warm+1).ok() {
			warm++
		}
	})
}

// watch asks a node for its status. As soon as that says it has caught up, it reads the pages that must be new by
// then. It reads each again later, when a purge by event must have acted too.
func (tr *traffic) watch(node *process) {
	checked := map[time.Duration]int{lately: 0, 2 * lately: 0}
	tr.others.repeat(200*time.Millisecond, func(*rand.Rand) {
		r, _ := tr.status(node)
		purges := tr.sofar().Purges
		for lag, i := range checked {
			for ; r.CaughtUp && i < len(purges) && purges[i].Ended+lag < r.Began; i++ {
				tr.read(node, purges[i].Page)
			}
			checked[lag] = i
		}
	})
}

func (tr *traffic) status(node *process) (r report, status client.Status) {
	r.call = tr.ask(node, "/v1/status", nil, &status)
	if status.Cluster != nil {
		r.Owner, r.CaughtUp = status.Cluster.Owner, status.Cluster.CaughtUp
	} else if r.ok() && len(tr.nodes) == 1 {
		r.Owner, r.CaughtUp = node.name, true
	}
	r.EventsDone = r.Owner != "" && slices.ContainsFunc(status.Bus.Groups, func(g client.Group) bool { return g.Name == purger && g.Backlog == 0 && g.Stalled == "" })
	note(tr.recorder, &tr.Reports, r)
	return r, status
}

// timePurge returns how long it takes from the start of a purge's call until each other node has served the new page.
func (tr *traffic) timePurge(node *process) []time.Duration {
	page, others := tr.pages.next(), except(tr.nodes, node)
	for _, other := range others {
		tr.read(other, page)
	}
	p, took := tr.purge(node, page, false), make([]time.Duration, len(others))
	var readers sync.WaitGroup
	for i, other := range others {
		readers.Go(func() {
			for tr.read(other, page).Version < p.Version && tr.now() < p.Began+lately {
				time.Sleep(2 * time.Millisecond)
			}
			took[i] = tr.now() - p.Began
		})
	}
	readers.Wait()
	return took
}
