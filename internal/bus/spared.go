package bus

import (
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/stream"
)

// maxSpared is the size at which no more is taken off the shelf until a snapshot has read it.
const maxSpared = 32 << 20

// spared are the records that were on the shelf at a snapshot, and have left it before that has read them. So messages come
// due while a backup is written, and each is in it once. The fields change under both of the shelf's locks.
type spared struct {
	after, through uint64 // what has yet to be read from the journal
	records        []stream.Record
	bytes          int
}

func (s *spared) isFull() bool { return s != nil && s.bytes >= maxSpared }

// lockBetweenSlots locks moving. It waits a while for a time when no wide slot is half moved, since the journal has the
// two halves of one out of order.
func (s *shelf) lockBetweenSlots() {
	for end := time.Now().Add(confirmWithin); ; time.Sleep(time.Millisecond) {
		s.moving.Lock()
		if subject, in := s.first(); in > 0 || !strings.Contains(subject, wider) || time.Now().After(end) {
			return
		}
		s.moving.Unlock()
	}
}

// beginSparing is called with moving locked.
func (s *shelf) beginSparing() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spared = &spared{through: s.journal.Last()}
}

func (s *shelf) endSparing() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spared = nil
}

// spare is told of records before they are dropped, under moving.
func (s *shelf) spare(records []stream.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range records {
		if kept := s.spared; kept != nil && r.Seq > kept.after && r.Seq <= kept.through {
			kept.records = append(kept.records, r)
			kept.bytes += len(r.Data) + pendingCost
		}
	}
}

// walkSpared visits the records that the shelf had when sparing began. It holds no lock while it does.
func (s *shelf) walkSpared(visit func(stream.Record) error) error {
	reader := s.journal.Read(0, s.spared.through, ">")
	defer reader.Close()
	for {
		records, err := s.nextSpared(reader)
		if err != nil || len(records) == 0 {
			return err
		}
		for _, r := range records {
			if err := visit(r); err != nil {
				return err
			}
		}
	}
}

func (s *shelf) nextSpared(reader *stream.Reader) ([]stream.Record, error) {
	s.moving.Lock()
	defer s.moving.Unlock()
	read, err := reader.Next()
	s.mu.Lock()
	defer s.mu.Unlock()
	records := append(s.spared.records, read...) //nolint:gocritic // which are handed over
	s.spared.records, s.spared.bytes = nil, 0
	if len(read) > 0 {
		s.spared.after = read[len(read)-1].Seq
	}
	return records, err
}
