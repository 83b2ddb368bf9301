package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/stream"
)

const (
	answerEvery = 500 * time.Millisecond
	upFor       = 4 * answerEvery
	listedFor   = time.Minute
	// A reloaded file counts after this long, by when the owner has usually been reloaded too and keeps its leases.
	reloadCountsAfter = 2 * time.Second
	// Nodes learn of each other at slightly different times. One that hears fewer than another for longer than this has
	// lost a link: it gives up what it leads in JetStream, and in the end the bus.
	stepDownAfter = time.Second
	yieldAfter    = 4 * time.Second
)

// A File describes a node's groups, queues and schedules.
type File struct {
	// Keys is a digest of all their keys, and Names of their names alone, of which there are Count.
	Keys   string    `json:"keys"`
	Names  string    `json:"names"`
	Count  int       `json:"count"`
	Loaded time.Time `json:"loaded"`
}

// outranks reports whether a file has something that another lacks, and is the one to go by.
func (f File) outranks(other File) bool {
	return f.Names != other.Names && cmp.Or(cmp.Compare(f.Count, other.Count), f.Loaded.Compare(other.Loaded)) > 0
}

// A presence is what a node tells the others twice a second.
type presence struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	File    File   `json:"file"`
	Process string `json:"process"`
	// Stands says that it would take the bus.
	Stands     bool `json:"stands"`
	Replicated bool `json:"replicated"`
	// Hears counts the nodes that are up to it.
	Hears int `json:"hears"`
	// Nodes is the size of the cluster by its file.
	Nodes int `json:"nodes,omitempty"`
	// Urgent says that it has changed the lease.
	Urgent bool  `json:"urgent,omitempty"`
	Free   int64 `json:"free"`
	Size   int64 `json:"size"`
	heard  time.Time
}

func (p presence) isUp() bool { return time.Since(p.heard) < upFor }

// A roll is the nodes that have been heard from. It informs, and decides nothing that safety rests on.
type roll struct {
	engine        *stream.Engine
	name, version string
	subject       string
	calls         *nats.Subscription

	mu       sync.Mutex
	file     File
	former   map[string]bool // the Names of its earlier files
	standsAt time.Time
	hears    int
	level    time.Time // when no other node last heard more
	absent   string
	absentAt time.Time
	heard    map[string]presence // by process
}

func openRoll(engine *stream.Engine, name, version string, wake chan<- struct{}) (r *roll, err error) {
	conn, prefix := engine.Conn()
	r = &roll{engine: engine, name: name, version: version, subject: prefix + "roll", former: map[string]bool{}, heard: map[string]presence{}}
	r.calls, err = conn.Subscribe(r.subject, func(msg *nats.Msg) {
		p := presence{heard: time.Now()}
		if json.Unmarshal(msg.Data, &p) != nil {
			return
		}
		r.note(p)
		if p.Urgent {
			clock.Nudge(wake)
		}
	})
	return r, err
}

func (r *roll) note(p presence) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.heard[p.Process] = p
	maps.DeleteFunc(r.heard, func(_ string, other presence) bool {
		return time.Since(other.heard) > listedFor || other.Name == p.Name && !other.isUp()
	})
	largest, most, up := 0, 0, map[string]bool{}
	for _, other := range r.heard {
		largest = max(largest, other.Nodes)
		if other.isUp() {
			up[other.Name] = true
			most = max(most, other.Hears)
		}
	}
	if r.hears = len(up); r.hears >= most {
		r.level = time.Now()
	}
	r.engine.Hear(largest, time.Since(r.level) > stepDownAfter)
}

func (r *roll) answer(ctx context.Context) {
	for wait := time.Duration(0); clock.Sleep(ctx, wait, nil); wait = answerEvery {
		r.tell(false)
	}
}

func (r *roll) announce() { r.tell(true) }

func (r *roll) tell(urgent bool) {
	r.mu.Lock()
	p := presence{
		Name: r.name, Version: r.version, Process: r.engine.Process(), File: r.file,
		Hears: r.hears, Stands: time.Now().After(r.standsAt), Urgent: urgent, heard: time.Now(),
	}
	r.mu.Unlock()
	p.Free, p.Size = r.engine.Disk()
	p.Replicated, p.Nodes = r.engine.IsReplicated(), r.engine.Size()
	r.note(p)
	text, _ := json.Marshal(p) // text and numbers always encode
	conn, _ := r.engine.Conn()
	_ = conn.Publish(r.subject, text) // the next may get through
}

func (r *roll) describe(file File) {
	defer r.tell(false)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch r.file.Names {
	case file.Names:
		file.Loaded = r.file.Loaded
	case "": // its first file counts at once
	default:
		r.standsAt = time.Now().Add(reloadCountsAfter)
		r.former[r.file.Names] = true
	}
	r.file = file
}

// standBack keeps the node from being made the heir for a time.
func (r *roll) standBack(d time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if at := time.Now().Add(d); at.After(r.standsAt) {
		r.standsAt = at
	}
}

// passOver keeps an heir that has not taken the lease from being made that again at once.
func (r *roll) passOver(process string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.absent, r.absentAt = process, time.Now()
}

func (r *roll) isUp(process string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.heard[process].isUp()
}

// heir returns the process that should have the bus in place of this one, if there is one.
func (r *roll) heir() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	best := presence{File: r.file, Hears: r.hears}
	outflanked := time.Since(r.level) > yieldAfter
	for _, p := range r.heard {
		isAbsent := p.Process == r.absent && time.Since(r.absentAt) < listedFor
		if p.Process == r.engine.Process() || !p.Stands || isAbsent || !p.isUp() || p.Hears < best.Hears {
			continue
		}
		if outflanked && p.Hears > best.Hears || !r.former[p.File.Names] && p.File.outranks(best.File) {
			best = p
		}
	}
	return best.Process
}

// fullestDisk returns that of the nodes which keep a copy.
func (r *roll) fullestDisk() (free, size int64) {
	free, size = r.engine.Disk()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.heard {
		if p.isUp() && p.Size > 0 && p.Free < free && p.Process != r.engine.Process() {
			free, size = p.Free, p.Size
		}
	}
	return free, size
}

func (r *roll) status() client.ClusterStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := client.ClusterStatus{Node: r.name, Replicated: r.engine.IsReplicated(), Nodes: []client.NodeStatus{}}
	latestFirst := func(a, b presence) int { return cmp.Or(cmp.Compare(a.Name, b.Name), b.heard.Compare(a.heard)) }
	for _, p := range slices.SortedFunc(maps.Values(r.heard), latestFirst) {
		status.Nodes = append(status.Nodes, client.NodeStatus{Name: p.Name, Version: p.Version, Up: p.isUp(), Heard: p.heard.UTC(), Replicated: p.Replicated, FreeDisk: p.Free, File: p.File.Keys})
	}
	status.Nodes = slices.CompactFunc(status.Nodes, func(a, b client.NodeStatus) bool { return a.Name == b.Name })
	return status
}

func (r *roll) close() { _ = r.calls.Unsubscribe() } // which fails only if the connection is closed
