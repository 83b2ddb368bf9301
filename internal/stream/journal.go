package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"
)

// A Record is one entry of a journal.
type Record struct {
	// Subject is words between dots. [Word] makes one of any name.
	Subject string
	Data    []byte
	Seq     uint64 // given by the journal
}

// Word returns a name as one word of a subject.
func Word(name string) string { return keyCoding.EncodeToString([]byte(name)) }

// A Journal is a sequence of records that one process writes. A change is on disk when it returns. After an
// error it may have been made or not; the journal finds out before its next change.
type Journal struct {
	engine *Engine
	config jetstream.StreamConfig
	prefix string
	stream jetstream.Stream
	folder *folder

	last  atomic.Uint64
	bytes atomic.Int64

	mu       sync.Mutex // one change at a time
	unsure   bool
	first    uint64 // no record is before it
	follower func(Record)

	counting sync.Mutex
	counts   map[string]int // by subject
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
	j := &Journal{engine: e, prefix: "weir." + name + "."}
	j.config = jetstream.StreamConfig{Name: "WEIR_" + name, Subjects: []string{j.prefix + ">"}, AllowAtomicPublish: true}
	j.folder = e.folderOf(j.config.Name)
	switch use {
	case Latest:
		j.config.MaxMsgsPerSubject = 1
	case Payload:
		e.payloads.Store(name, j)
	}
	if use == Latest || e.isSmall() {
		useSmallBlocks(&j.config)
	}
	if err := e.attempt(j.reload); err != nil {
		return nil, fmt.Errorf("cannot open the journal of %s: %w", name, err)
	}
	return j, nil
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
			j.last.Store(r.Seq)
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
		if err := j.engine.attempt(j.reload); err != nil {
			return err
		}
		if j.unsure = false; j.follower != nil && j.Last() != known {
			return ErrLateArrivals
		}
	}
	err := j.engine.attempt(do)
	j.unsure = err != nil
	return err
}

// reload learns what the server holds.
func (j *Journal) reload(ctx context.Context) (err error) {
	if j.stream == nil {
		if j.stream, err = j.engine.declare(ctx, j.config); err != nil {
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
	j.first = info.State.FirstSeq
	j.bytes.Store(int64(info.State.Bytes))
	j.counting.Lock()
	defer j.counting.Unlock()
	if delete(j.counts, subject); subject == ">" {
		j.counts = map[string]int{}
	}
	for name, n := range info.State.Subjects {
		j.counts[strings.TrimPrefix(name, j.prefix)] = int(n)
	}
	return info.State, nil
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
