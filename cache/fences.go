package cache

import (
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// gone is the verdict of a hard purge.
const gone = -1

// fences is a bounded record of purges. It keeps two generations. When the newer is full, the older
// is dropped and the floor rises: an entry last checked below the floor may have missed a purge, so
// it counts as purged. The sweep keeps stored entries above the floor; only a very slow load falls below.
type fences struct {
	last atomic.Uint64 // the stamp of the latest purge
	seed maphash.Seed

	mu           sync.RWMutex
	newer, older generation
	floor        Stamp
	perGen       int
}

// A generation holds hashes, not names, so that each row has one size. A collision only purges more.
type generation struct {
	start          Stamp // it holds the purges after this stamp
	tags, prefixes map[uint64]fence
	prefixLengths  []int // ascending
}

// A fence is the latest purges of one name.
type fence struct {
	hard, soft Stamp
	softAt     int64
}

const (
	fenceSize = 80 // of a row, with its map's spare room
	minPerGen = 1024
)

func newGeneration(start Stamp) generation {
	return generation{start: start, tags: map[uint64]fence{}, prefixes: map[uint64]fence{}}
}

func (f *fences) init() { f.seed, f.newer = maphash.MakeSeed(), newGeneration(0) }

// fencesFrom returns fences that know nothing of the purges up to start.
func fencesFrom(start Stamp, perGen int) *fences {
	f := &fences{seed: maphash.MakeSeed(), newer: newGeneration(start), floor: start, perGen: perGen}
	f.last.Store(uint64(start))
	return f
}

func (f *fences) resize(bytes int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.perGen = max(int(bytes/2/fenceSize), minPerGen)
}

func (f *fences) full() bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return len(f.newer.tags)+len(f.newer.prefixes) >= f.perGen
}

func (f *fences) rotate() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.floor, f.older, f.newer = f.newer.start, f.newer, newGeneration(Stamp(f.last.Load()))
}

func (f *fences) raise(p Purge, now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	last := Stamp(f.last.Load())
	mark := func(rows map[uint64]fence, name string) {
		hash := maphash.String(f.seed, name)
		row := rows[hash]
		if p.Soft {
			row.soft, row.softAt = last+1, now.UnixNano()
		} else {
			row.hard = last + 1
		}
		rows[hash] = row
	}
	for _, tag := range p.Tags {
		mark(f.newer.tags, tag)
	}
	for _, prefix := range p.Prefixes {
		mark(f.newer.prefixes, prefix)
		if i, known := slices.BinarySearch(f.newer.prefixLengths, len(prefix)); !known {
			f.newer.prefixLengths = slices.Insert(f.newer.prefixLengths, i, len(prefix))
		}
	}
	f.last.Add(1)
}

// judge returns what the purges after since do to an entry with these tags (nothing, gone, or the
// time of a soft purge), and the stamp up to which that holds.
func (f *fences) judge(tags []string, since Stamp) (verdict int64, at Stamp) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	at = Stamp(f.last.Load())
	if since < f.floor {
		return gone, at
	}
	meet := func(rows map[uint64]fence, name string) {
		if row := rows[maphash.String(f.seed, name)]; row.hard > since {
			verdict = gone
		} else if row.soft > since && (verdict == 0 || row.softAt < verdict) {
			verdict = row.softAt
		}
	}
	for _, g := range [...]*generation{&f.newer, &f.older} {
		for _, tag := range tags {
			meet(g.tags, tag)
			for _, length := range g.prefixLengths {
				if length > len(tag) {
					break
				}
				meet(g.prefixes, tag[:length])
			}
		}
		if since >= g.start {
			break
		}
	}
	return verdict, at
}
