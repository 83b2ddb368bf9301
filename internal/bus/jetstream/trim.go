package jetstream

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/stream"
)

const (
	// saveEvery is the span of acks that a crash can undo.
	saveEvery    = 100 * time.Millisecond
	savesPerTrim = 5
	// Dropping a segment holds up publishers, so a round has only so long for those.
	dropTime = 50 * time.Millisecond
	// A group's open messages are carried forward once they keep this much of what it has finished on disk,
	// and several times their own size.
	carryFrom  = 32 << 10
	carryRatio = 4
	carryAfter = 2 // rounds
)

// maintain saves positions, and gives back the room of what all groups have finished.
func (e *Engine) maintain(ctx context.Context) {
	defer close(e.done)
	var t trimmer
	var failure error
	for tick := 1; clock.Sleep(ctx, saveEvery, nil); tick++ {
		err := e.save()
		if err == nil && tick%savesPerTrim == 0 {
			err = errors.Join(t.round(e), e.forgetDeleted())
		}
		if err != nil && failure == nil {
			slog.Error("cannot save what the groups have acked", "error", err)
		}
		failure = err
	}
}

type trimmer struct {
	trimmed uint64
	// spent are the segments that nobody needed in the last round. Most go with the journal's head before the next.
	spent map[*segment]uint64
}

func (t *trimmer) round(e *Engine) error {
	if err := e.carry(); err != nil {
		return err
	}
	var head uint64
	spent := map[*segment]uint64{}
	err := e.saveAnd(func() {
		floors := map[int]uint64{}
		head = e.through
		for number, q := range e.numbered {
			floors[number] = q.floor()
			head = min(head, floors[number]-1)
		}
		if !e.pinned.isEmpty() {
			head = min(head, e.pinned.after)
		}
		for _, s := range e.segments.bySubject {
			if !e.pinned.meets(s) && !slices.ContainsFunc(s.members, func(n int) bool { return floors[n] != 0 && floors[n] <= s.end }) {
				spent[s] = s.end
			}
		}
	})
	if err == nil && head > t.trimmed {
		err = e.messages.Trim(head)
	}
	if err != nil {
		return err
	}
	t.trimmed = max(t.trimmed, head)
	start := time.Now()
	for s, end := range spent {
		_, again := t.spent[s]
		switch {
		case end <= t.trimmed: // it has gone with the journal's head
			e.retire(s, end)
		case again && time.Since(start) < dropTime && e.retire(s, end) && end > s.start:
			if err := e.messages.Clear(s.subject); err != nil {
				return err
			}
		}
	}
	t.spent = spent
	return nil
}

// retire keeps further records out of a segment, unless it has had some since it ended here.
func (e *Engine) retire(s *segment, end uint64) bool {
	e.publishing.Lock()
	defer e.publishing.Unlock()
	e.mu.Lock()
	defer e.mu.Unlock()
	if s.end == end {
		e.segments.forget(s)
	}
	return s.end == end
}

// carry copies the few messages that lag far behind their group, on a long lease or retry, to the journal's
// end. They would otherwise keep all later ones on disk.
func (e *Engine) carry() error {
	e.publishing.Lock()
	defer e.publishing.Unlock()
	var copies []stream.Record
	var moved []func(seq uint64)
	e.mu.Lock()
	for _, q := range e.queues {
		for _, r := range q.stragglers() {
			var data []byte
			for _, m := range r.messages {
				data = message.Append(data, m)
			}
			copies = append(copies, stream.Record{Subject: e.segments.subjectFor(carriedBy(q.number), len(data), e.through), Data: data})
			moved = append(moved, func(seq uint64) {
				r.seq = seq
				r.passed = q.passed
				r.rounds = 0
				q.changed = true
			})
		}
	}
	e.mu.Unlock()
	if err := e.messages.Append(copies...); err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for i, move := range moved {
		move(copies[i].Seq)
	}
	return nil
}

// stragglers returns the records that are worth carrying forward now.
func (q *queue) stragglers() (old []*record) {
	own, oldest, open := 0, q.passed, 0
	for _, r := range q.records {
		size := 0
		for i, m := range r.messages {
			if m != nil {
				size += int(r.sizes[i])
			}
		}
		open, r.rounds = open+size, r.rounds+1
		if size > 0 && r.tag != 0 && r.origin <= q.touched && r.rounds > carryAfter {
			old = append(old, r)
			own += size + len(r.messages)
			oldest = min(oldest, r.passed)
		}
	}
	if q.passed-oldest-open < max(carryFrom, carryRatio*own) {
		return nil
	}
	return old
}
