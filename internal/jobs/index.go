package jobs

import (
	"math"
	"strings"

	"github.com/gammazero/deque"
	"github.com/google/btree"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/dedupe"
)

// A slot is an entry's place in the index.
type slot uint32

// An entry is a job in the index. Its state is as it is now, which may be ahead of what is stored.
type entry struct {
	summary
	stored location
	lane   uint32
}

// A location is where a job's latest copy is.
type location struct {
	seq          uint64
	offset, size uint32
	ended        bool // which says in which journal
}

// A mark puts a slot in order.
type mark struct {
	rank int64
	slot slot
}

type marks = *btree.BTreeG[mark]

func newMarks() marks {
	return btree.NewG(32, func(a, b mark) bool { return a.rank < b.rank || a.rank == b.rank && a.slot < b.slot })
}

// A lane is the jobs of one queue's name, whether or not there is such a queue.
type lane struct {
	name    string
	byState [states]marks // by creation
	ready   marks         // those that are due and not with the dispatcher, by priority and then creation
	backlog tally
	wake    func()
}

// A tally counts jobs, and their bytes.
type tally struct {
	count int
	bytes int64
}

func (t *tally) add(n, size int) { t.count, t.bytes = t.count+n, t.bytes+int64(n*size) }

const chunk = 1024

// The index knows every job, and where it is stored. It is guarded by Jobs.mu.
type index struct {
	chunks [][]entry
	spare  []slot
	byID   map[ID]slot
	byHash map[dedupe.Hash]slot // by once and by unique

	lanes   []*lane
	named   map[string]uint32
	waiting marks // by when they are due
	alarm   chan struct{}
	runs    map[slot]*run
	waiters map[slot]chan struct{}

	// endings lists the locations in the journal of history, some of which are no job's latest any more.
	endings     deque.Deque[ending]
	open, ended tally
	live        map[uint64]int // the jobs in each record of the journal of open jobs
	latest      int64          // when the newest job was created
}

type ending struct {
	seq    uint64
	offset uint32
	slot   slot
}

func newIndex() index {
	return index{
		byID: map[ID]slot{}, byHash: map[dedupe.Hash]slot{}, named: map[string]uint32{}, waiting: newMarks(), alarm: make(chan struct{}, 1),
		runs: map[slot]*run{}, waiters: map[slot]chan struct{}{}, live: map[uint64]int{},
	}
}

func (x *index) at(s slot) *entry { return &x.chunks[s/chunk][s%chunk] }

func (x *index) laneNumber(queue string) uint32 {
	n, ok := x.named[queue]
	if !ok {
		l := &lane{name: strings.Clone(queue), ready: newMarks(), wake: func() {}}
		for s := range l.byState {
			l.byState[s] = newMarks()
		}
		n = uint32(len(x.lanes))
		x.lanes = append(x.lanes, l)
		x.named[l.name] = n
	}
	return n
}

func (x *index) lane(queue string) *lane { return x.lanes[x.laneNumber(queue)] }

func (x *index) allot(id ID) slot {
	if len(x.spare) == 0 {
		for i := range chunk {
			x.spare = append(x.spare, slot((len(x.chunks)+1)*chunk-1-i))
		}
		x.chunks = append(x.chunks, make([]entry, chunk))
	}
	s := x.spare[len(x.spare)-1]
	x.spare = x.spare[:len(x.spare)-1]
	x.byID[id] = s
	return s
}

// apply takes in a job that has been stored. It returns the job's run if that is void now.
func (x *index) apply(j *Job, at location, now int64) (void *run) {
	s, known := x.byID[j.id]
	switch {
	case j.Queue == "": // a tombstone
		if known && !x.at(s).stored.ended && x.at(s).version < j.version {
			x.remove(s)
		}
		return nil
	case !known:
		s = x.allot(j.id)
	case j.version < x.at(s).version, j.version == x.at(s).version && x.at(s).stored.ended && !at.ended:
		return nil // the index has a later copy
	default:
		x.count(s, -1)
		x.unlist(s)
	}
	e, r := x.at(s), x.runs[s]
	*e = entry{j.summary, at, x.laneNumber(j.Queue)}
	x.latest = max(x.latest, j.created)
	if r != nil {
		void = r.stored(e)
		if r.over {
			delete(x.runs, s)
		} else {
			e.state = r.state
		}
	}
	x.count(s, 1)
	x.list(s, now)
	if at.ended {
		x.endings.PushBack(ending{at.seq, at.offset, s})
		x.wakeWaiters(s)
	}
	return void
}

func (x *index) wakeWaiters(s slot) {
	if waiters := x.waiters[s]; waiters != nil {
		close(waiters)
		delete(x.waiters, s)
	}
}

func (x *index) remove(s slot) {
	x.count(s, -1)
	x.unlist(s)
	delete(x.byID, x.at(s).id)
	*x.at(s) = entry{}
	x.spare = append(x.spare, s)
}

// count adds an entry to the totals and the keys, or with -1 takes it off.
func (x *index) count(s slot, n int) {
	e := x.at(s)
	if size := int(e.stored.size); e.stored.ended {
		x.ended.add(n, size)
	} else {
		x.open.add(n, size)
		x.lanes[e.lane].backlog.add(n, size)
		x.live[e.stored.seq] += n
		if x.live[e.stored.seq] == 0 {
			delete(x.live, e.stored.seq)
		}
	}
	if n > 0 {
		x.holdKeys(s)
	} else {
		x.freeKeys(s)
	}
}

// rekey gives each key to the newest job that may hold it. At a start, the early copy of a job whose record is gone
// takes its keys from a later one, and they leave with it.
func (x *index) rekey() {
	for _, s := range x.byID {
		x.holdKeys(s)
	}
}

// holdKeys gives a job its keys. One that has failed or was cancelled is no longer the unique one.
func (x *index) holdKeys(s slot) {
	e := x.at(s)
	x.hold(e.once, s)
	if e.state != failed && e.state != cancelled {
		x.hold(e.unique, s)
	}
}

// hold leaves a key with a newer job that has it.
func (x *index) hold(h dedupe.Hash, s slot) {
	if h == (dedupe.Hash{}) {
		return
	}
	if holder, held := x.byHash[h]; !held || x.at(holder).created <= x.at(s).created {
		x.byHash[h] = s
	}
}

func (x *index) freeKeys(s slot) {
	e := x.at(s)
	for _, h := range [...]dedupe.Hash{e.once, e.unique} {
		if holder, held := x.byHash[h]; held && holder == s {
			delete(x.byHash, h)
		}
	}
}

// turn returns an entry's place among those that are ready: by its priority in the top byte, and then by its creation.
func (e *entry) turn(s slot) mark {
	return mark{int64(config.MaxPriority-e.priority)<<56 | e.created, s}
}

// list files an entry by its state. Unless the dispatcher has it, it also lines it up.
func (x *index) list(s slot, now int64) {
	e := x.at(s)
	l := x.lanes[e.lane]
	if !e.state.hasEnded() && x.runs[s] == nil {
		// One that is retried with a key waits at the dispatcher, where it holds back the others.
		if e.due > now && (e.state == scheduled || e.line == dedupe.Hash{}) {
			x.waiting.ReplaceOrInsert(mark{e.due, s})
			clock.Nudge(x.alarm)
		} else {
			if e.state == scheduled {
				e.state = queued
			}
			l.ready.ReplaceOrInsert(e.turn(s))
			l.wake()
		}
	}
	l.byState[e.state].ReplaceOrInsert(mark{e.created, s})
}

func (x *index) unlist(s slot) {
	e := x.at(s)
	l := x.lanes[e.lane]
	l.byState[e.state].Delete(mark{e.created, s})
	if !e.state.hasEnded() && x.runs[s] == nil {
		l.ready.Delete(e.turn(s))
		x.waiting.Delete(mark{e.due, s})
	}
}

// restate changes the state of an entry that the dispatcher has.
func (x *index) restate(s slot, to state) {
	if e := x.at(s); e.state != to {
		x.unlist(s)
		e.state = to
		x.list(s, 0)
	}
}

// promote lines up some of the jobs that have come due, and returns when the next one does.
func (x *index) promote(now int64) (next int64) {
	for range 10_000 {
		first, found := x.waiting.Min()
		if !found {
			return math.MaxInt64
		}
		if first.rank > now {
			return first.rank
		}
		x.unlist(first.slot)
		x.list(first.slot, now)
	}
	return now
}
