package bus

import (
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/pack"
	"github.com/weirproxy/weir/internal/stream"
)

// A shelf keeps delayed messages and long retries on disk until they are due. It has a subject for each slot of
// time and group. Slots are wider the further off they are, so they are few; when a wide one comes up, its
// messages move to narrower ones.
type shelf struct {
	journal, notes *stream.Journal
	keys           *dedupe.Table
	wake           chan struct{}
	marked         uint64 // up to where its messages' idempotency keys are saved

	moving sync.Mutex // one taker at a time

	mu     sync.Mutex
	slots  map[string]slot // by subject
	counts map[string]int  // by the word for a group
	spared *spared         // nil unless a backup is under way
	held   time.Time       // since when a restore keeps messages from coming due
}

const markSubject = "shelf"

func openShelf(store *stream.Engine, notes *stream.Journal, keys *dedupe.Table) (*shelf, error) {
	journal, err := stream.OpenJournal(store, "later", stream.Payload)
	if err != nil {
		return nil, err
	}
	s := &shelf{journal: journal, notes: notes, keys: keys, wake: make(chan struct{}, 1), slots: map[string]slot{}, counts: map[string]int{}}
	for subject := range journal.Subjects() {
		s.recount(subject)
	}
	mark, err := notes.Latest(markSubject)
	if err != nil {
		return nil, err
	}
	s.marked = uint64((&pack.Reader{Rest: mark}).Int())
	return s, journal.Follow(s.marked, func(r stream.Record) {
		for stored := range message.In(r.Data) {
			stored.RememberKey(keys)
		}
		s.recount(r.Subject)
	})
}

// saveMark saves idempotency keys, so that a start need not read the whole shelf for them.
func (s *shelf) saveMark() error {
	last := s.journal.Last()
	if last == s.marked {
		return nil
	}
	var w pack.Writer
	w.Int(int64(last))
	err := s.keys.Save()
	if err == nil {
		err = s.notes.Append(stream.Record{Subject: markSubject, Data: w})
	}
	if err == nil {
		s.marked = last
	}
	return err
}

// recount brings a slot up to date with the journal.
func (s *shelf) recount(subject string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slot, known := s.slots[subject]
	if !known {
		slot = parseSlot(subject)
		clock.Nudge(s.wake)
	}
	count := s.journal.Count(subject)
	s.counts[slot.group] += count - slot.count
	slot.count = count
	if count == 0 {
		delete(s.slots, subject)
	} else {
		s.slots[subject] = slot
	}
}

// count returns how many retries wait for a group, or with no name how many messages are delayed.
func (s *shelf) count(group string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.slots) == 0 {
		return 0
	}
	return s.counts[wordFor(group)]
}

func (s *shelf) add(messages []*message.Message) error {
	records, now := make([]stream.Record, len(messages)), time.Now()
	for i, m := range messages {
		records[i] = stream.Record{Subject: subjectFor(m, now), Data: message.Append(nil, m)}
	}
	return s.journal.Append(records...)
}

// drop forgets a group's retries.
func (s *shelf) drop(group string) error {
	s.moving.Lock()
	defer s.moving.Unlock()
	for subject := range s.journal.Subjects() {
		if strings.HasSuffix(subject, "."+wordFor(group)) {
			if err := s.journal.Clear(subject); err != nil {
				return err
			}
			s.recount(subject)
		}
	}
	return nil
}

// first returns the subject of the slot that comes up next, and how soon.
func (s *shelf) first() (subject string, in time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.held.IsZero() || s.spared.isFull() {
		return "", finestSlot
	}
	in, now := time.Second, time.Now() // the wall clock may be set meanwhile
	for name, slot := range s.slots {
		if until := slot.at.Sub(now); until < in || until == in && strings.Contains(name, wider) {
			subject, in = name, until
		}
	}
	return subject, in
}

// releaseAll publishes what is on the shelf as it comes due.
func (b *Bus) releaseAll() {
	var failure error
	for wait := time.Duration(0); clock.Sleep(b.duty.Taking, wait, b.later.wake); {
		var subject string
		if subject, wait = b.later.first(); wait > 0 {
			continue
		}
		err := b.later.release(subject, b.moveAll)
		if err != nil && failure == nil && b.roster.Load().unsettled == nil {
			slog.Error("cannot publish the messages that are due", "error", err)
		}
		failure = err
		if err != nil {
			wait = houseEvery
		}
	}
}

// release takes some of a slot's messages off the shelf, once they are published or in another slot.
func (s *shelf) release(subject string, publish func([]*message.Message) error) error {
	s.moving.Lock()
	defer s.moving.Unlock()
	defer s.recount(subject)
	records, err := s.journal.Oldest(subject, 0, moveAtOnce)
	if err != nil {
		return err
	}
	messages := decodeAll(records)
	// All of a wide slot go to narrower ones, even those that are due, which would overtake the ones moved before.
	onward := s.add
	if strings.Contains(subject, finest) {
		onward = publish
		slices.SortStableFunc(messages, func(a, b *message.Message) int { return dueOf(a).Compare(dueOf(b)) })
	}
	if err = s.keys.Save(); err == nil {
		err = onward(messages)
	}
	if err == nil {
		s.spare(records)
		err = s.journal.Shift(records)
	}
	return err
}

const moveAtOnce = 5000

func decodeAll(records []stream.Record) []*message.Message {
	messages := make([]*message.Message, len(records))
	for i, r := range records {
		messages[i] = message.DecodeOne(r.Data)
	}
	return messages
}
