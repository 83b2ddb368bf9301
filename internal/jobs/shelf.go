package jobs

import (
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

// A shelf is one of the two journals, with its latest records.
type shelf struct {
	*stream.Journal
	trimmed uint64 // for upkeep alone

	mu         sync.Mutex
	young, old map[uint64][]byte
	size       int
	missed     uint64 // the last that had to be read
}

func (s *shelf) keep(seq uint64, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size += len(data) + recordCost
	if s.young == nil || s.size > generation {
		s.young, s.old, s.size = map[uint64][]byte{}, s.young, len(data)
	}
	s.young[seq] = data
}

func (s *shelf) trim(through uint64) error {
	err := s.Trim(through)
	if err == nil {
		s.trimmed = through
	}
	return err
}

// records returns the data of those that have not been dropped.
func (s *shelf) records(seqs []uint64) (map[uint64][]byte, error) {
	found, missing, follows := s.cached(seqs)
	if n := len(missing); n > 0 && (follows || n >= scanFrom) && missing[n-1]-missing[0] < uint64(n*scanSpread) {
		return found, s.scan(found, missing[0], missing[n-1], follows)
	}
	for _, seq := range missing {
		data, err := s.Get(seq)
		if err != nil {
			return nil, err
		}
		found[seq] = data
		s.keepMissed(seq, data)
	}
	return found, nil
}

// cached also reports whether the first that is missing closely follows the last one that was.
func (s *shelf) cached(seqs []uint64) (found map[uint64][]byte, missing []uint64, follows bool) {
	found = map[uint64][]byte{}
	slices.Sort(seqs)
	s.mu.Lock()
	defer s.mu.Unlock()
	missing = slices.DeleteFunc(slices.Compact(seqs), func(seq uint64) bool {
		if found[seq] = s.young[seq]; found[seq] == nil {
			found[seq] = s.old[seq]
		}
		return found[seq] != nil
	})
	return found, missing, len(missing) > 0 && missing[0]-s.missed-1 < scanSpread
}

func (s *shelf) scan(found map[uint64][]byte, first, last uint64, ahead bool) error {
	through, beyond := last, 0
	if ahead {
		through = max(last, s.Last())
	}
	for r, err := range s.Read(first-1, through, ">").All() {
		if err != nil {
			return err
		}
		if _, wanted := found[r.Seq]; wanted {
			found[r.Seq] = r.Data
		}
		s.keepMissed(r.Seq, r.Data)
		if r.Seq > last {
			beyond += len(r.Data) + recordCost
			if beyond > readAhead {
				break
			}
		}
	}
	return nil
}

func (s *shelf) keepMissed(seq uint64, data []byte) {
	s.keep(seq, data)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.missed = seq
}
