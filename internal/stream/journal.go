package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A Journal is a sequence of records that one process writes. A change is on disk when it returns. After an
// error it may have been made or not; the journal finds out before its next change.
type Journal struct {
	sequence
	// root starts its subjects. If it is shared, the next word is the number of a record's part, from 0.
	root string

	last  atomic.Uint64
	bytes atomic.Int64

	mu       sync.Mutex // one change at a time
	unsure   bool
	first    uint64 // no record is before it
	follower func(Record)
	lost     time.Time // since when the server has less than it has confirmed

	counting sync.Mutex
	counts   map[string]int    // by subject
	lasts    map[string]uint64 // the last that this process has appended to a subject of a shared journal
}

// A Use says what a journal is for.
type Use uint8

// The uses.
const (
	Payload     Use = iota // users' data, which counts in [Engine.Stored]
	Bookkeeping            // whose size is bounded by other means
	Latest                 // bookkeeping in which a record replaces the last of its subject
)

// OpenJournal returns the journal with this name, and makes it if need be.
func OpenJournal(e *Engine, name string, use Use) (*Journal, error) {
	j := &Journal{sequence: e.sequence(journalKind, name), lasts: map[string]uint64{}}
	j.root = j.prefix
	j.has = j.hasAppended
	j.config.AllowAtomicPublish = true
	switch use {
	case Latest:
		j.config.MaxMsgsPerSubject = 1
	case Payload:
		e.payloads.Store(name, j)
	}
	if use == Latest && e.host != nil || e.isSmall() {
		useSmallBlocks(&j.config)
	}
	var err error
	if e.shared == nil {
		err = e.attempt(0, j.reload)
	} else {
		j.prefix, j.config.AllowRollup = j.partPrefix(0), true
		err = e.ask(j.fence)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the journal of %s: %w", name, err)
	}
	return j, nil
}

// fence takes a shared journal over. It moves its end, so that no write of an earlier owner's is stored from now on.
// Outside a term the journal is only for reading.
func (j *Journal) fence(ctx context.Context) error {
	if err := j.declare(ctx); err != nil {
		return err
	} else if j.engine.term == nil {
		return j.reload(ctx)
	}
	seq, err := j.engine.send(ctx, &nats.Msg{Subject: j.root + "fence", Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}}, true)
	if err != nil {
		return err
	}
	j.last.Store(seq)
	return j.reload(ctx)
}

// Follow visits the records after a sequence number: those that are there now, and each later one before
// its Append returns. The visitor must not call the journal.
func (j *Journal) Follow(after uint64, visit func(Record)) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.follower = visit
	return j.catchUp(after, j.Last())
}

func (j *Journal) catchUp(after, through uint64) error {
	if j.follower != nil {
		for r, err := range j.Read(after, through, ">").All() {
			if err != nil {
				return err
			}
			j.follower(r)
			j.last.Store(r.end())
		}
	}
	j.last.Store(through)
	return nil
}

// ErrLateArrivals refuses a change because records have turned up whose Append had failed. What the caller has
// decided without them may be wrong.
var ErrLateArrivals = errors.New("the store has just recovered from a fault")

func (j *Journal) change(bytes int, do func(context.Context) error) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if err := j.engine.makeRoom(bytes); err != nil {
		return err
	}
	if j.unsure {
		known := j.Last()
		if err := j.engine.attempt(0, j.reload); err != nil {
			return j.mourn(err)
		}
		j.unsure, j.lost = false, time.Time{}
		if j.follower != nil && j.Last() != known {
			return ErrLateArrivals
		}
	}
	err := j.engine.attempt(bytes, do)
	j.unsure = err != nil
	return err
}

// errBehind is for an answer that lacks confirmed records, as that of a leader who has yet to learn that it is none.
var errBehind = errors.New("the store is behind what it has confirmed")

// mourn ends the term if the journal has been deleted or set back. Only a new owner can go on from what is left.
func (j *Journal) mourn(err error) error {
	if j.engine.term == nil || !errors.Is(err, errBehind) && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	if j.lost.IsZero() {
		j.lost = time.Now()
	} else if time.Since(j.lost) > writeTimeout {
		j.engine.term.End(fmt.Errorf("%s has lost records: %w", j.config.Name, err))
	}
	return err
}

// reload learns what the server holds.
func (j *Journal) reload(ctx context.Context) (err error) {
	if j.stream == nil {
		if err = j.declare(ctx); err != nil {
			return err
		}
	}
	state, err := j.recount(ctx, ">")
	if err == nil {
		err = j.folder.adopt()
	}
	if err != nil {
		return err
	}
	return j.catchUp(j.Last(), state.LastSeq)
}

// recount asks for the journal's size, and the count of one subject or with ">" of all.
func (j *Journal) recount(ctx context.Context, subject string) (jetstream.StreamState, error) {
	handle, err := j.engine.js.Stream(ctx, j.config.Name) // Info changes its handle, which readers share
	if err != nil {
		return jetstream.StreamState{}, err
	}
	info, err := handle.Info(ctx, jetstream.WithSubjectFilter(j.prefix+subject))
	if err != nil {
		return jetstream.StreamState{}, err
	}
	if j.engine.shared != nil && info.State.LastSeq < j.Last() {
		return jetstream.StreamState{}, errBehind
	}
	j.first = info.State.FirstSeq
	j.counting.Lock()
	defer j.counting.Unlock()
	delete(j.counts, subject)
	if subject == ">" {
		j.counts = map[string]int{}
	}
	for name, n := range info.State.Subjects {
		j.counts[strings.TrimPrefix(name, j.prefix)] = int(n)
	}
	j.bytes.Store(int64(info.State.Bytes))
	if len(j.counts) == 0 { // which leaves a fence at most
		j.bytes.Store(0)
	}
	if subject == ">" {
		maps.DeleteFunc(j.lasts, func(subject string, _ uint64) bool { return j.counts[subject] == 0 })
	} else if j.counts[subject] == 0 {
		delete(j.lasts, subject)
	}
	return info.State, nil
}

func (j *Journal) hasAppended(after uint64, filter string) bool {
	j.counting.Lock()
	defer j.counting.Unlock()
	for subject, last := range j.lasts {
		if last > after && server.SubjectMatchesFilter(j.prefix+subject, filter) {
			return true
		}
	}
	return false
}

// Last returns the sequence number of the last record that was appended, and followed.
func (j *Journal) Last() uint64 { return j.last.Load() }

// Bytes returns the size of all records on disk.
func (j *Journal) Bytes() int64 { return j.bytes.Load() }

// Count returns how many records a subject has.
func (j *Journal) Count(subject string) int {
	j.counting.Lock()
	defer j.counting.Unlock()
	return j.counts[subject]
}

// Subjects returns the Count of each subject that has records.
func (j *Journal) Subjects() map[string]int {
	j.counting.Lock()
	defer j.counting.Unlock()
	return maps.Clone(j.counts)
}
