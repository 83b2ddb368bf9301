package jobs

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/pack"
	"github.com/weirproxy/weir/internal/stream"
)

// A Snapshot is the jobs that there were at one time, each of which is read as it stands later. Its parts are emitted as
// items, which are borrowed, and which a method of [Jobs] restores. The items are a stored format.
type Snapshot struct {
	jobs        *Jobs
	progress    map[string]progress
	ended, open []place
	entries     map[string]catalog.Entry
}

// A place is where a job was. It is small, since there is one for each.
type place struct {
	seq     uint64
	created int64 // which tells the job from a later one in its slot
	slot    slot
	// rank is first a part of the hash of the job's key, and then the pass in which it is read.
	rank uint32
}

// Snapshot lists the jobs.
func (j *Jobs) Snapshot() *Snapshot {
	s := &Snapshot{jobs: j, entries: map[string]catalog.Entry{}}
	j.timetable.mu.Lock()
	s.progress = maps.Clone(j.timetable.progress) // first, since a tick is made again unless its job is there too
	j.timetable.mu.Unlock()
	j.mu.Lock()
	chunks := len(j.chunks)
	open := j.open.count
	ended := j.ended.count
	j.mu.Unlock()
	s.open, s.ended = make([]place, 0, open+chunk), make([]place, 0, ended+chunk)
	for n := range chunks {
		j.mu.Lock()
		for i := range j.chunks[n] {
			e := &j.chunks[n][i]
			if p := (place{seq: e.stored.seq, created: e.created, slot: slot(n*chunk + i)}); e.stored.ended {
				s.ended = append(s.ended, p)
			} else if p.seq != 0 {
				p.rank = binary.BigEndian.Uint32(e.line[:])
				s.open = append(s.open, p)
			}
		}
		j.mu.Unlock()
	}
	for name, q := range *j.queues.Load() {
		s.entries[name] = q.settings.Load().Entry
	}
	return s
}

func byRank(a, b place) int {
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.seq, b.seq), cmp.Compare(a.created, b.created))
}

// assignPasses lets the journal be read in its order, a few times, and yet each key's jobs come in theirs. Workers may
// begin while the rest is restored. A job waits for the next pass if it is stored before the one that it follows.
func assignPasses(places []place) {
	slices.SortFunc(places, func(a, b place) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.created, b.created)) })
	var before place
	var pass uint32
	for i, p := range places {
		if p.rank == 0 || p.rank != before.rank {
			pass = 0
		} else if p.seq < before.seq {
			pass++
		}
		before, places[i].rank = p, pass
	}
}

// Queues emits the queues' entries.
func (s *Snapshot) Queues(emit func([]byte) error) error { return catalog.Export(s.entries, emit) }

// Jobs emits those that had ended, in that order, and then the others. It says of each whether it has ended by now.
func (s *Snapshot) Jobs(emit func(item []byte, ended bool) error) error {
	assignPasses(s.open)
	var w pack.Writer
	for _, places := range [][]place{s.ended, s.open} {
		for slices.SortFunc(places, byRank); len(places) > 0; {
			var ids []ID
			ids, places = s.jobs.nextPage(places)
			jobs, err := s.jobs.load(toStore, ids...)
			for _, job := range jobs {
				if job != nil && err == nil {
					w = w[:0]
					job.appendTo(&w)
					err = emit(w, job.state.hasEnded())
				}
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// pageRecords bounds the records that are in memory for one page of jobs.
const pageRecords = 128

// nextPage returns the ids of the first jobs that are still there, and the remaining places.
func (j *Jobs) nextPage(places []place) (ids []ID, rest []place) {
	j.mu.Lock()
	defer j.mu.Unlock()
	records := map[location]bool{}
	for size := 0; len(places) > 0 && len(ids) < stepJobs && size < stepBytes && len(records) < pageRecords; places = places[1:] {
		if e := j.at(places[0].slot); e.created == places[0].created {
			ids = append(ids, e.id)
			size += int(e.stored.size)
			records[location{seq: e.stored.seq, ended: e.stored.ended}] = true
		}
	}
	return ids, places
}

// A namedProgress is a schedule's in a backup.
type namedProgress struct {
	Name string `json:"name"`
	progress
}

// Schedules emits how far each schedule had come.
func (s *Snapshot) Schedules(emit func([]byte) error) error {
	for name, p := range s.progress {
		item, err := json.Marshal(namedProgress{name, p})
		if err == nil {
			err = emit(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Held counts the jobs and the API-made queues in a store on which none run. It reads each job's head, as a start does.
func Held(store *stream.Engine) (held client.Holdings, err error) {
	x, now := newIndex(), micros()
	for _, name := range []string{"history", "jobs"} {
		journal, err := stream.OpenJournal(store, name, stream.Bookkeeping) // so that this handle is not counted
		if err != nil {
			return held, err
		}
		for record, err := range journal.Read(0, journal.Last(), ">").All() {
			if err != nil {
				return held, err
			}
			for at, head := range headsIn(record, name == "history") {
				x.apply(head, at, now)
			}
		}
	}
	queues, err := catalog.Open(store, queueKind)
	return client.Holdings{Queues: queues.Made(), OpenJobs: x.open.count, EndedJobs: x.ended.count}, err
}
