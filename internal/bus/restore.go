package bus

import (
	"fmt"
	"maps"
	"time"

	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/pack"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/stream"
)

// RestoreGroups stores what [Snapshot.Groups] has emitted. Those that cannot run here are detached.
func (b *Bus) RestoreGroups(items [][]byte) error {
	b.changing.Lock()
	defer b.changing.Unlock()
	cfg := b.roster.Load().config
	if _, err := b.catalog.Import(cfg, items); err != nil {
		return err
	}
	return b.settleAll(cfg)
}

// RestoreKeys stores what [Snapshot.Keys] has emitted.
func (b *Bus) RestoreKeys(items [][]byte) error { return b.keys.Import(items) }

// RestoreAcked stores what [Snapshot.Acked] has emitted.
func (b *Bus) RestoreAcked(items [][]byte) error { return b.acked.Import(items) }

// RestoreAttempts keeps what [Snapshot.Attempts] has emitted for the messages that follow, as a start does.
func (b *Bus) RestoreAttempts(items [][]byte) error {
	b.changing.Lock()
	defer b.changing.Unlock()
	given := map[string]map[string]note{}
	for _, item := range items {
		r := pack.Reader{Rest: item}
		group := r.Text()
		if given[group] == nil {
			given[group] = map[string]note{}
		}
		id, n := readNote(&r)
		given[group][id] = n
	}
	for name, notes := range given {
		g, err := b.restoredGroup(name)
		if err != nil {
			return err
		}
		g.filling.Lock()
		maps.Copy(g.notes, notes)
		g.filling.Unlock()
		var w pack.Writer
		for id, n := range g.allNotes() {
			if len(w) < maxNotes {
				n.appendTo(&w, id)
			}
		}
		if err := b.notes.Append(stream.Record{Subject: notesSubject(name), Data: w}); err != nil {
			return err
		}
		g.noted.any = true
	}
	return nil
}

// RestoreBacklog publishes what [Snapshot.Backlog] has emitted, to those groups alone and whatever their max_backlog.
func (b *Bus) RestoreBacklog(items [][]byte) error {
	return b.restore(items, b.moveAll, func(r *pack.Reader) []string { return r.Strings() })
}

// RestoreDead stores what [Snapshot.Dead] has emitted.
func (b *Bus) RestoreDead(items [][]byte) error { return b.restore(items, b.dead.add, nil) }

// RestoreDelayed stores what [Snapshot.Delayed] has emitted. Call it within [Bus.HoldDelayed].
func (b *Bus) RestoreDelayed(items [][]byte) error { return b.restore(items, b.later.restock, nil) }

// HoldDelayed keeps messages from coming due, or lets them again. Those that a restore finds overdue must wait for the
// rest, of which some were due before them.
func (b *Bus) HoldDelayed(held bool) {
	b.later.mu.Lock()
	defer b.later.mu.Unlock()
	if !held {
		b.later.held = time.Time{}
	} else if b.later.held.IsZero() {
		b.later.held = time.Now()
	}
}

// overdueSlot is wide, since each slot costs a few writes and an old backup would fill very many of the finest.
const overdueSlot = 2 * time.Second

// restock is add for a restore.
func (s *shelf) restock(messages []*message.Message) error {
	s.mu.Lock()
	began := s.held
	s.mu.Unlock()
	records := make([]stream.Record, len(messages))
	for i, m := range messages {
		records[i] = stream.Record{Subject: subjectFor(m, began), Data: message.Append(nil, m)}
		if at := dueOf(m).Truncate(overdueSlot); at.Add(overdueSlot).Before(began) {
			records[i].Subject = subjectOf(at, finest, m.To)
		}
	}
	return s.journal.Append(records...)
}

func (b *Bus) restore(items [][]byte, store func([]*message.Message) error, groupsOf func(*pack.Reader) []string) error {
	if b.duty.Taking.Err() != nil {
		return problem.ErrStopping
	}
	messages := make([]*message.Message, len(items))
	for i, item := range items {
		r := pack.Reader{Rest: item}
		var groups []string
		if groupsOf != nil {
			groups = groupsOf(&r)
		}
		m := message.Stored(r.Rest).Decode()
		m.Once = dedupe.Key{}
		m.For = groups
		messages[i] = m
		if m.To != "" {
			groups = []string{m.To}
		}
		for _, name := range groups {
			if _, err := b.restoredGroup(name); err != nil {
				return err
			}
		}
	}
	return store(messages)
}

func (b *Bus) restoredGroup(name string) (*group, error) {
	if g := b.roster.Load().groups[name]; g != nil {
		return g, nil
	}
	return nil, fmt.Errorf("group %s has been deleted meanwhile", name)
}
