package jobs

import (
	"bytes"
	"errors"
	"slices"
)

// A view says what is wanted of a job that has changed since it was stored.
type view uint8

const (
	asStored view = iota
	toShow        // with the attempt that is under way, and without an end that is not yet stored
	toStore       // with such an end, and without that attempt
	toEnd         // with both
)

var errGone = errors.New("a job's record is missing from the store")

// load returns the jobs with these ids, with nil for an id that is no job's.
func (j *Jobs) load(v view, ids ...ID) (jobs []*Job, err error) {
	for range 3 { // a record may be dropped between the look and the read, when its jobs have moved on
		sightings := make([]sighting, len(ids))
		j.mu.Lock()
		for i, id := range ids {
			sightings[i] = j.sight(id)
		}
		j.mu.Unlock()
		if jobs, err = j.read(sightings); !errors.Is(err, errGone) {
			for i, job := range jobs {
				sightings[i].complete(job, v)
			}
			break
		}
	}
	return jobs, err
}

// A sighting is what memory has of a job at one time.
type sighting struct {
	entry
	run *run // a copy of its run's part of the job, if it has one
}

// sight is called with mu locked. It returns the zero sighting for an id that is no job's.
func (j *Jobs) sight(id ID) sighting {
	s, known := j.byID[id]
	if !known {
		return sighting{}
	}
	seen := sighting{entry: *j.at(s)}
	if r := j.runs[s]; r != nil {
		seen.run = &run{loaded: r.loaded, version: r.version, events: slices.Clip(r.events), attempt: r.attempt, attempts: r.attempts, due: r.due, status: r.status}
	}
	return seen
}

func (s sighting) isAtHand() bool {
	return s.run != nil && s.run.loaded != nil && s.run.loaded.version == s.version
}

func (j *Jobs) read(sightings []sighting) ([]*Job, error) {
	jobs := make([]*Job, len(sightings))
	for _, ended := range []bool{false, true} {
		var seqs []uint64
		isWanted := func(s *sighting) bool { return s.stored.seq != 0 && s.stored.ended == ended }
		for i := range sightings {
			if s := &sightings[i]; isWanted(s) && s.isAtHand() {
				jobs[i] = new(*s.run.loaded)
				jobs[i].history = append(make([]event, 0, len(jobs[i].history)+2), jobs[i].history...)
			} else if isWanted(s) {
				seqs = append(seqs, s.stored.seq)
			}
		}
		if seqs == nil {
			continue
		}
		records, err := j.journalFor(ended).records(seqs)
		if err != nil {
			return nil, err
		}
		for i := range sightings {
			if at := sightings[i].stored; isWanted(&sightings[i]) && jobs[i] == nil {
				if len(records[at.seq]) < int(at.offset+at.size) {
					return nil, errGone
				}
				jobs[i] = decodeJob(bytes.Clone(records[at.seq][at.offset:][:at.size]))
			}
		}
	}
	return jobs, nil
}

func (s sighting) complete(job *Job, v view) {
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
