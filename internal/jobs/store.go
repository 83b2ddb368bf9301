package jobs

import (
	"bytes"
	"errors"
	"iter"
	"slices"

	"github.com/weirproxy/weir/internal/pack"
	"github.com/weirproxy/weir/internal/stream"
)

// fullRecord is small, since looking up one job reads its whole record.
const fullRecord = 128 << 10

// A batch is records in the making.
type batch struct {
	records []stream.Record
	scratch pack.Writer
}

func (b *batch) add(j *Job) {
	b.scratch = b.scratch[:0]
	j.appendTo(&b.scratch)
	b.addStored(b.scratch)
}

func (b *batch) addStored(stored []byte) {
	if n := len(b.records); n == 0 || len(b.records[n-1].Data) >= fullRecord {
		b.records = append(b.records, stream.Record{Subject: subject})
	}
	(*pack.Writer)(&b.records[len(b.records)-1].Data).Bytes(stored)
}

func (j *Jobs) shelfFor(ended bool) *shelf {
	if ended {
		return &j.history
	}
	return &j.pending
}

// follow is how the index learns of a record, whether it is new or found at a start.
func (j *Jobs) follow(ended bool) func(stream.Record) {
	return func(record stream.Record) {
		j.shelfFor(ended).keep(record.Seq, record.Data)
		now := micros()
		j.mu.Lock()
		defer j.mu.Unlock()
		for at, head := range headsIn(record, ended) {
			if void := j.apply(head, at, now); void != nil {
				j.voided = append(j.voided, void)
			}
		}
	}
}

// headsIn yields the start of each job in a record, which is good until the next.
func headsIn(record stream.Record, ended bool) iter.Seq2[location, *Job] {
	return func(yield func(location, *Job) bool) {
		head := new(Job)
		for r := (pack.Reader{Rest: record.Data}); len(r.Rest) > 0 && r.Err() == nil; {
			stored := r.Bytes()
			*head = Job{}
			head.readHead(&pack.Reader{Rest: stored})
			if !yield(location{record.Seq, uint32(len(record.Data) - len(r.Rest) - len(stored)), uint32(len(stored)), ended}, head) {
				return
			}
		}
	}
}

// A snapshot is what memory has of a job at one time.
type snapshot struct {
	entry
	run *run // a copy of its run's part of the job, if it has one
}

// snap needs mu. It returns the zero snapshot for an id that is no job's.
func (j *Jobs) snap(id ID) snapshot {
	s, known := j.byID[id]
	if !known {
		return snapshot{}
	}
	shot := snapshot{entry: *j.at(s)}
	if r := j.runs[s]; r != nil {
		shot.run = &run{loaded: r.loaded, version: r.version, events: slices.Clip(r.events), attempt: r.attempt, attempts: r.attempts, due: r.due, status: r.status}
	}
	return shot
}

// A view says what is wanted of a job that has changed since it was stored.
type view uint8

const (
	asStored view = iota
	toShow        // with the attempt that is under way, and without an end that is not yet stored
	toStore       // the other way round
	toEnd         // with both
)

var errGone = errors.New("a job's record is missing from the store")

// load returns the jobs with these ids, with nil for those that there are not.
func (j *Jobs) load(v view, ids ...ID) (jobs []*Job, err error) {
	for range 3 { // a record may be dropped between the look and the read, when its jobs have moved on
		shots := make([]snapshot, len(ids))
		j.mu.Lock()
		for i, id := range ids {
			shots[i] = j.snap(id)
		}
		j.mu.Unlock()
		if jobs, err = j.read(shots); !errors.Is(err, errGone) {
			for i, job := range jobs {
				shots[i].complete(job, v)
			}
			break
		}
	}
	return jobs, err
}

func (s snapshot) isAtHand() bool {
	return s.run != nil && s.run.loaded != nil && s.run.loaded.version == s.version
}

func (j *Jobs) read(shots []snapshot) ([]*Job, error) {
	jobs := make([]*Job, len(shots))
	for _, ended := range []bool{false, true} {
		var seqs []uint64
		isWanted := func(s *snapshot) bool { return s.stored.seq != 0 && s.stored.ended == ended }
		for i := range shots {
			if s := &shots[i]; isWanted(s) && s.isAtHand() {
				jobs[i] = new(*s.run.loaded)
				jobs[i].history = append(make([]event, 0, len(jobs[i].history)+2), jobs[i].history...)
			} else if isWanted(s) {
				seqs = append(seqs, s.stored.seq)
			}
		}
		if seqs == nil {
			continue
		}
		records, err := j.shelfFor(ended).records(seqs)
		if err != nil {
			return nil, err
		}
		for i := range shots {
			if at := shots[i].stored; isWanted(&shots[i]) && jobs[i] == nil {
				if len(records[at.seq]) < int(at.offset+at.size) {
					return nil, errGone
				}
				jobs[i] = decodeJob(bytes.Clone(records[at.seq][at.offset:][:at.size]))
			}
		}
	}
	return jobs, nil
}

func (s snapshot) complete(job *Job, v view) {
	if job == nil || v == asStored {
		return
	}
	if s.run != nil {
		s.run.overlay(job, v != toShow)
		if s.run.attempt.at != 0 && v != toStore {
			job.record(s.run.attempt)
		}
	}
	if v == toShow && job.state == scheduled && s.state != scheduled {
		job.record(event{at: job.due, state: queued})
	}
}
