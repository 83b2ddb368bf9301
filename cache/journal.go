package cache

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/clock"
)

// A journal is what a cache knows of one shard's log of purges.
//
// Each shard holds a log beside its entries, and each entry says how long the log was when it was
// written. So whoever can read an entry can tell which purges came after it, and a shard that loses its
// data loses both. A log that may lack a purge is replaced by one of a later epoch, and the entries of
// earlier epochs count as absent.
type journal struct {
	syncing  sync.Mutex    // for one reader and writer of the log at a time
	wake     chan struct{} // says that there are debts
	arrivals atomic.Uint64 // at the end of the log

	mu     sync.Mutex
	users  int // the tiers that follow the shard
	mark   Mark
	joined bool    // the log of mark.Epoch has been read, up to at
	at     int64   // the last record that has been applied
	lastID int64   // of that record
	fences *fences // of the records, whose numbers are its stamps
	owed   []debt  // this cache's purges that are not in the log yet
	paying record  // the last that it has tried to append; the first of its debts are in it
}

// A Mark is how far a cache has come with one shard. A process that keeps its marks across a restart
// notices a shard that has missed its purges, or has gone back to a snapshot from before them.
type Mark struct {
	Epoch  int64 `json:"epoch"`
	Record int64 `json:"record"`
	// Behind says that the shard has missed a purge.
	Behind bool `json:"behind,omitempty"`
}

// A debt is one name of a purge.
type debt struct {
	name         string
	prefix, soft bool
	before       Stamp
}

const (
	// maxRecords is how many records a log keeps, and maxNames how many of their names a journal does at least.
	// An entry that is older than all of those counts as absent.
	maxRecords = 1 << 15
	maxNames   = 1 << 14
	maxDebts   = 1 << 16
	// A longer name is logged as a prefix, which purges no less.
	maxName = 1 << 10
)

// owe queues a purge that is about to be applied.
func (j *journal) owe(p Purge, before Stamp) {
	j.mu.Lock()
	defer j.mu.Unlock()
	clock.Nudge(j.wake)
	if j.users == 0 || len(j.owed)+len(p.Tags)+len(p.Prefixes) > maxDebts {
		j.mark.Behind, j.owed, j.paying = true, nil, record{}
		return
	}
	for i, name := range slices.Concat(p.Tags, p.Prefixes) {
		isPrefix := i >= len(p.Tags) || len(name) > maxName
		j.owed = append(j.owed, debt{name: name[:min(len(name), maxName)], prefix: isPrefix, soft: p.Soft, before: before})
	}
}

// began returns the stamp for an entry that was written at this point of the log, and has been read since
// now. It reports false if a later record has reached the entry, or may have.
//
// The log judges for itself. The cache's fences cannot: they get each purge again from every shard's log, in
// any order, and so after entries that are newer than it.
func (j *journal) began(epoch, record int64, tags []string, now Stamp) (Stamp, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.joined || j.mark.Behind || epoch != j.mark.Epoch || record < 0 || record > j.at {
		return 0, false
	}
	if len(j.owed) > 0 {
		now = min(now, j.owed[0].before)
	}
	verdict, _ := j.fences.judge(tags, Stamp(record))
	return now, verdict == 0
}

// position returns the point of the log up to which every purge has been applied.
func (j *journal) position() (epoch, record int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.mark.Epoch, j.at
}

// expect holds the next record against the shard's entries, and reports whether it is another cache's, which
// has yet to be applied to the memory. Until advance, no entry is written as if it had been.
func (j *journal) expect(r record) (foreign bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	foreign = r.id != j.paying.id
	if !foreign {
		j.owed, j.paying = j.owed[len(r.debts):], record{}
	}
	if j.fences.full() {
		j.fences.rotate()
	}
	both := r.purges()
	j.fences.raise(Purge{Tags: append(both[0].Tags, both[1].Tags...), Prefixes: append(both[0].Prefixes, both[1].Prefixes...)}, time.Time{})
	return foreign
}

func (j *journal) advance(id int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.at, j.lastID = j.at+1, id
	j.mark.Record = max(j.mark.Record, j.at)
}

// skipTo gives up the records up to this one.
func (j *journal) skipTo(epoch, record int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if epoch != j.mark.Epoch {
		j.mark.Epoch, j.mark.Record = epoch, 0
	}
	j.at = record
	j.lastID = 0
	j.fences = fencesFrom(Stamp(record), maxNames)
}

// Marks returns how far the cache has come with each shard that it has ever used, by a name of its own.
func (c *Cache[V]) Marks() map[string]Mark {
	c.purging.Lock()
	defer c.purging.Unlock()
	marks := map[string]Mark{}
	for name, j := range c.journals {
		j.mu.Lock()
		marks[name] = Mark{j.mark.Epoch, j.mark.Record, j.mark.Behind || len(j.owed) > 0}
		j.mu.Unlock()
	}
	return marks
}

// Resume takes the marks of an earlier process. Call it before [NewTier].
func (c *Cache[V]) Resume(marks map[string]Mark) {
	for name, mark := range marks {
		c.journal(name).mark = mark
	}
}

func (c *Cache[V]) journal(name string) *journal {
	c.purging.Lock()
	defer c.purging.Unlock()
	if c.journals[name] == nil {
		c.journals[name] = &journal{wake: make(chan struct{}, 1), fences: fencesFrom(0, maxNames)}
	}
	return c.journals[name]
}

func (j *journal) use(users int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.users += users
}
