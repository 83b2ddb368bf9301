package bus

import (
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/pack"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/stream"
)

// An Exporter is an [Engine] that keeps the backlogs in the bus's store, from which they can be backed up.
type Exporter interface {
	// Export returns what is not acked now, at once. There is one at a time.
	Export() Export
}

// An Export keeps messages from being dropped until it is closed.
type Export interface {
	// Walk visits each message with the groups that wait for it, in the order of each of those. Both are borrowed.
	Walk(visit func(m message.Stored, groups []string) error) error
	Close()
}

// A Snapshot is the bus at one time, which can be read while that goes on. Each of its parts is emitted as items, which are
// borrowed, and which a method of the bus restores. The items are a stored format.
type Snapshot struct {
	bus     *Bus
	at      time.Time
	groups  map[string]*group
	entries map[string]catalog.Entry
	words   map[string]bool // that end the subjects of those groups' retries and dead letters
	export  Export          // nil unless the engine is an Exporter

	lastDead   uint64
	freeMorgue func()
}

// Snapshot returns the bus as it is now. There is one at a time, and it must be closed. Replays and discards wait until
// its dead letters have been read.
func (b *Bus) Snapshot() *Snapshot {
	s := &Snapshot{bus: b, entries: map[string]catalog.Entry{}, words: map[string]bool{wordFor(""): true}}
	b.dead.taking.Lock()
	s.freeMorgue = sync.OnceFunc(b.dead.taking.Unlock)
	b.later.lockBetweenSlots()
	defer b.later.moving.Unlock()
	b.committing.Lock()
	defer b.committing.Unlock()
	if engine, ok := b.engine.(Exporter); ok { // first, since a message is acked only once it is stored elsewhere
		s.export = engine.Export()
	}
	s.lastDead = b.dead.journal.Last()
	b.later.beginSparing()
	s.groups = b.roster.Load().groups
	for name, g := range s.groups {
		s.entries[name] = g.settings.Load().Entry
		s.words[wordFor(name)] = true
		s.words[stream.Word(name)] = true
	}
	s.at = dedupe.Cut() // a later key would make a duplicate of a message that is not there
	return s
}

// Close lets the bus drop what it has kept for the snapshot.
func (s *Snapshot) Close() {
	s.freeMorgue()
	s.bus.later.endSparing()
	if s.export != nil {
		s.export.Close()
	}
}

// Err returns an error once the bus has stopped, after which what is read may not be whole.
func (s *Snapshot) Err() error {
	if s.bus.duty.Taking.Err() != nil {
		return problem.ErrStopping
	}
	if !s.bus.Store().Holds() {
		return errors.New("this node no longer runs the bus")
	}
	return nil
}

// Store returns the one that the bus was opened on.
func (b *Bus) Store() *stream.Engine { return b.room.store }

// StoresBacklogs reports whether the groups' backlogs are in the bus's store, and so in its snapshots.
func (b *Bus) StoresBacklogs() bool {
	_, ok := b.engine.(Exporter)
	return ok
}

// Groups emits the groups' entries.
func (s *Snapshot) Groups(emit func([]byte) error) error { return catalog.Export(s.entries, emit) }

// Keys emits publishers' idempotency keys.
func (s *Snapshot) Keys(emit func([]byte) error) error { return s.bus.keys.Export(s.at, emit) }

// Acked emits the ids that groups with QoS 2 have finished, until now.
func (s *Snapshot) Acked(emit func([]byte) error) error {
	return s.bus.acked.Export(dedupe.Cut(), emit)
}

// Attempts emits a note for each message in a backlog that has been tried.
func (s *Snapshot) Attempts(emit func([]byte) error) error {
	if s.export == nil {
		return nil
	}
	var w pack.Writer
	for name, g := range s.groups {
		for id, n := range g.allNotes() {
			w = w[:0]
			w.String(name)
			n.appendTo(&w, id)
			if err := emit(w); err != nil {
				return err
			}
		}
	}
	return nil
}

// Backlog emits each message that is not acked, after the groups that wait for it.
func (s *Snapshot) Backlog(emit func([]byte) error) error {
	if s.export == nil {
		return nil
	}
	var w pack.Writer
	return s.export.Walk(func(m message.Stored, groups []string) error {
		w = w[:0]
		w.Strings(groups)
		w = append(w, m...)
		return emit(w)
	})
}

// Dead emits the dead letters.
func (s *Snapshot) Dead(emit func([]byte) error) error {
	defer s.freeMorgue()
	for r, err := range s.bus.dead.journal.Read(0, s.lastDead, ">").All() {
		if err == nil {
			err = s.emitRecord(r, emit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Delayed emits what was on the shelf.
func (s *Snapshot) Delayed(emit func([]byte) error) error {
	defer s.bus.later.endSparing()
	return s.bus.later.walkSpared(func(r stream.Record) error { return s.emitRecord(r, emit) })
}

// emitRecord leaves out what remains of a group that is being deleted.
func (s *Snapshot) emitRecord(r stream.Record, emit func([]byte) error) (err error) {
	if s.words[r.Subject[strings.LastIndexByte(r.Subject, '.')+1:]] {
		for stored := range message.In(r.Data) {
			err = errors.Join(err, emit(stored))
		}
	}
	return err
}

// Held counts the delayed messages, dead letters and API-made groups in a store on which no bus runs.
func Held(store *stream.Engine) (held client.Holdings, err error) {
	for name, count := range map[string]*int{"later": &held.Delayed, "dead": &held.DeadLetters} {
		journal, err := stream.OpenJournal(store, name, stream.Bookkeeping) // so that this handle is not counted
		if err != nil {
			return held, err
		}
		for _, n := range journal.Subjects() {
			*count += n
		}
	}
	groups, err := catalog.Open(store, groupKind)
	held.Groups = groups.Made()
	return held, err
}
