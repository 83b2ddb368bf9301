package jobs

import (
	"maps"
	"slices"
	"sync"

	"github.com/weirproxy/weir/internal/stream"
)

const (
	// Two generations of the records that were last written or read are kept, each of this size.
	generation = 8 << 20
	recordCost = 110 // beside its data, in memory or on disk
	subject    = "jobs"
	// Missing records are read in one go from this many, unless they are far apart.
	scanFrom, scanSpread = 4, 8
	// A backlog is worked off in about the order it was written in, so a miss just behind the last reads this far on.
	readAhead = 1 << 20
)

// A cachedJournal is one of the two journals, with its latest records in memory.
type cachedJournal struct {
	*stream.Journal
	trimmed uint64 // for upkeep alone

	mu         sync.Mutex
	young, old map[uint64][]byte
	size       int
	missed     uint64 // the last that had to be read
}

func (c *cachedJournal) keep(seq uint64, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.size += len(data) + recordCost
	if c.young == nil || c.size > generation {
		c.young, c.old, c.size = map[uint64][]byte{}, c.young, len(data)
	}
	c.young[seq] = data
}

func (c *cachedJournal) trim(through uint64) error {
	if err := c.Trim(through); err != nil {
		return err
	}
	c.trimmed = through
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, records := range []map[uint64][]byte{c.young, c.old} {
		maps.DeleteFunc(records, func(seq uint64, _ []byte) bool { return seq <= through })
	}
	return nil
}

// records returns the data of those that have not been dropped.
func (c *cachedJournal) records(seqs []uint64) (map[uint64][]byte, error) {
	found, missing, follows := c.cached(seqs)
	if n := len(missing); n > 0 && (follows || n >= scanFrom) && missing[n-1]-missing[0] < uint64(n*scanSpread) {
		return found, c.scan(found, missing[0], missing[n-1], follows)
	}
	for _, seq := range missing {
		data, err := c.Get(seq)
		if err != nil {
			return nil, err
		}
		found[seq] = data
		c.keepMissed(seq, data)
	}
	return found, nil
}

// cached also reports whether the first that is missing closely follows the last one that was.
func (c *cachedJournal) cached(seqs []uint64) (found map[uint64][]byte, missing []uint64, follows bool) {
	found = map[uint64][]byte{}
	slices.Sort(seqs)
	c.mu.Lock()
	defer c.mu.Unlock()
	missing = slices.DeleteFunc(slices.Compact(seqs), func(seq uint64) bool {
		if found[seq] = c.young[seq]; found[seq] == nil {
			found[seq] = c.old[seq]
		}
		return found[seq] != nil
	})
	return found, missing, len(missing) > 0 && missing[0] > c.missed && missing[0]-c.missed <= scanSpread
}

func (c *cachedJournal) scan(found map[uint64][]byte, first, last uint64, ahead bool) error {
	through, beyond := last, 0
	if ahead {
		through = max(last, c.Last())
	}
	for r, err := range c.Read(first-1, through, ">").All() {
		if err != nil {
			return err
		}
		if _, wanted := found[r.Seq]; wanted {
			found[r.Seq] = r.Data
		}
		c.keepMissed(r.Seq, r.Data)
		if r.Seq > last {
			beyond += len(r.Data) + recordCost
			if beyond > readAhead {
				break
			}
		}
	}
	return nil
}

func (c *cachedJournal) keepMissed(seq uint64, data []byte) {
	c.keep(seq, data)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.missed = seq
}
