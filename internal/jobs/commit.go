package jobs

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/dedupe"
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
	j.intake.Lock()
	defer j.intake.Unlock()
	if j.closed {
		req.done <- errStopping
	} else {
		j.requests = append(j.requests, req)
		clock.Nudge(j.wake)
	}
	return req.done
}

// change is submit for a caller who does not wait for ever.
func (j *Jobs) change(do func(*commit) error) error {
	select {
	case err := <-j.submit(do):
		return err
	case <-time.After(confirmWithin):
		return unconfirmed(errors.New("it has not answered in time"))
	}
}

func unavailable(why error) error {
	return &client.Error{Status: http.StatusServiceUnavailable, Detail: why.Error()}
}

func unconfirmed(why error) error {
	return unavailable(fmt.Errorf("the store has not confirmed the write (%w); try again, with the same idempotency key", why))
}

var errStopping = unavailable(errors.New("weir is stopping"))

// commitAll is the one goroutine that stores jobs.
func (j *Jobs) commitAll() {
	defer close(j.committed)
	for closed := false; !closed; {
		<-j.wake
		j.intake.Lock()
		requests := j.requests
		j.requests, closed = nil, j.closed
		j.intake.Unlock()
		j.commit(requests)
	}
}

func (j *Jobs) commit(requests []request) {
	c := &commit{Jobs: j, now: micros(), changed: map[ID]*Job{}, claimed: map[dedupe.Hash]*Job{}}
	j.mu.Lock()
	runs := j.dirty
	j.dirty = nil
	ids := make([]ID, 0, len(runs))
	for _, r := range runs {
		if r.dirty = false; !r.over {
			ids = append(ids, r.id)
		}
	}
	j.mu.Unlock()

	refusals := make([]error, len(requests))
	worked, err := j.load(toStore, ids...)
	if err == nil {
		c.put(worked...)
		for i, req := range requests {
			refusals[i] = req.do(c)
		}
		err = c.store()
	}
	j.settle(runs, err != nil)
	for i, req := range requests {
		if refusals[i] == nil && err != nil {
			refusals[i] = unconfirmed(err)
		}
		req.done <- refusals[i]
	}
}

// edit returns jobs as they stand within the commit, with nil for those that there are not.
func (c *commit) edit(ids ...ID) ([]*Job, error) {
	jobs, err := c.load(toEnd, ids...)
	for i := range jobs {
		if changed := c.changed[ids[i]]; changed != nil && (jobs[i] == nil || changed.version > jobs[i].version || changed.state.hasEnded()) {
			jobs[i] = changed
		}
	}
	return jobs, err
}

// put has jobs stored.
func (c *commit) put(jobs ...*Job) {
	for _, job := range jobs {
		if job != nil && c.changed[job.id] != job {
			c.changed[job.id], c.order = job, append(c.order, job)
		}
	}
}

func (c *commit) store() error {
	var ended batch
	open := &c.copies
	for _, job := range c.order {
		switch {
		case c.changed[job.id] != job:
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
func (j *Jobs) settle(runs []*run, failed bool) {
	j.mu.Lock()
	for _, r := range runs {
		if failed && !r.dirty && !r.over {
			r.dirty, j.dirty = true, append(j.dirty, r)
		}
	}
	if !failed && len(runs) > maxDirty {
		for _, l := range j.lanes {
			l.wake()
		}
	}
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
