package jobs

import (
	"errors"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/problem"
)

// confirmWithin is how long a caller waits for a store that does not answer.
const confirmWithin = 5 * time.Second

// A request is one caller's change.
type request struct {
	do   func(*commit) error
	done chan error
}

// A commit gathers the changes of all who have asked since the one before, and stores them with one write to each
// journal. The index changes only by what has been stored, so nothing has to be undone if that fails.
type commit struct {
	*Jobs
	now     int64
	partial bool // it leaves some runs dirty
	changed map[ID]*Job
	order   []*Job
	claimed map[dedupe.Hash]*Job
	// copies are for the journal of open jobs, as they are to be stored.
	copies batch

	// These are as they will be after the commit, once a job has been added.
	backlogs map[*queue]*tally
	total    int
	left     int64
	full     error
}

// submit has do called within a commit. The channel gives its error, or the store's.
func (j *Jobs) submit(do func(*commit) error) <-chan error {
	req := request{do, make(chan error, 1)}
	if !j.intake.Add(req) {
		req.done <- problem.ErrStopping
	}
	return req.done
}

// change is submit for a caller who does not wait for ever.
func (j *Jobs) change(do func(*commit) error) error {
	select {
	case err := <-j.submit(do):
		return err
	case <-time.After(confirmWithin):
		j.mu.Lock()
		defer j.mu.Unlock()
		j.failing = true // until that commit has ended
		j.intake.Wake()
		return problem.Unconfirmed(errors.New("it has not answered in time"))
	}
}

// commit is a job's way in, and that of each later change. It runs on the intake's goroutine.
func (j *Jobs) commit(requests []request) {
	c := &commit{Jobs: j, now: micros(), changed: map[ID]*Job{}, claimed: map[dedupe.Hash]*Job{}}
	runs, ids := c.takeDirty()
	refusals := make([]error, len(requests))
	worked, err := j.load(toStore, ids...) // the jobs that attempts have changed
	if err == nil {
		c.put(worked...)
		for i, req := range requests {
			refusals[i] = req.do(c)
		}
		err = c.store()
	}
	c.settle(runs, err != nil)
	for i, req := range requests {
		if refusals[i] == nil && err != nil {
			refusals[i] = problem.Unconfirmed(err)
		}
		req.done <- refusals[i]
	}
}

// catchUp is how much a commit stores after a fault. On a full disk each step frees the room for the next.
const catchUp = 256 << 10

// takeDirty returns the runs with events that are not yet stored, and the ids of their jobs.
func (c *commit) takeDirty() (runs []*run, ids []ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := 0
	for size := 0; n < len(c.dirty) && (!c.failing || size < catchUp); n++ {
		r := c.dirty[n]
		r.dirty = false
		size += r.task.Size
		if !r.over {
			ids = append(ids, r.id)
		}
	}
	runs, c.dirty = c.dirty[:n], slices.Clone(c.dirty[n:])
	c.partial = len(c.dirty) > 0
	return runs, ids
}

// edit returns jobs as they stand within the commit, with nil for an id that is no job's.
func (c *commit) edit(ids ...ID) ([]*Job, error) {
	jobs, err := c.load(toEnd, ids...)
	for i := range jobs {
		changed := c.changed[ids[i]]
		if changed != nil && (jobs[i] == nil || changed.version > jobs[i].version || changed.state.hasEnded()) {
			jobs[i] = changed
		}
	}
	return jobs, err
}

// put has jobs stored.
func (c *commit) put(jobs ...*Job) {
	for _, job := range jobs {
		if job != nil && c.changed[job.id] != job {
			c.changed[job.id] = job
			c.order = append(c.order, job)
		}
	}
}

func (c *commit) store() error {
	var ended batch
	open := &c.copies
	for _, job := range c.order {
		switch {
		case c.changed[job.id] != job: // a later copy has replaced it
		case job.state.hasEnded():
			ended.add(job)
		default:
			open.add(job)
		}
	}
	if err := c.history.Append(ended.records...); err != nil {
		return err
	}
	return c.pending.Append(open.records...)
}

// settle keeps what could not be stored for the next commit, and stops the work on jobs that have been cancelled.
func (c *commit) settle(runs []*run, failed bool) {
	j := c.Jobs
	j.mu.Lock()
	if failed { // they stay in front, since it is the oldest that free any room
		again := slices.DeleteFunc(runs, func(r *run) bool { return r.dirty || r.over })
		for _, r := range again {
			r.dirty = true
		}
		j.dirty = slices.Concat(again, j.dirty)
	}
	if !failed && j.failing {
		j.intake.Wake()
		for _, l := range j.lanes {
			l.wake()
		}
	}
	j.failing = failed || c.partial
	voided := j.voided
	j.voided = nil
	for _, r := range voided {
		if r.abort != nil {
			r.abort()
		}
	}
	j.mu.Unlock()
	for _, r := range voided {
		r.queue.dispatcher.Withdraw(&r.task)
	}
}
