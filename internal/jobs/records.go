package jobs

import (
	"cmp"
	"net/http"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/problem"
)

var errNoJob = problem.New(http.StatusNotFound, "there is no such job, or its record has been removed")

// Get returns a job as it stands.
func (j *Jobs) Get(id string) (*Job, error) { return only(j.load(toShow, parseID(id))) }

func only(jobs []*Job, err error) (*Job, error) {
	switch {
	case err != nil:
		return nil, problem.Unavailable(err)
	case jobs[0] == nil:
		return nil, errNoJob
	}
	return jobs[0], nil
}

// Await returns a job once it has ended, or as it stands when the wait has, its caller has left or weir stops.
func (j *Jobs) Await(caller exchange.Client, job *Job, wait time.Duration) *Job {
	if wait <= 0 || job.state.hasEnded() {
		return job
	}
	var ended chan struct{}
	j.mu.Lock()
	if s, known := j.byID[job.id]; known && !j.at(s).stored.ended {
		if j.waiters[s] == nil {
			j.waiters[s] = make(chan struct{})
		}
		ended = j.waiters[s]
	}
	j.mu.Unlock()
	for end := time.Now().Add(wait); ended != nil && time.Now().Before(end); {
		select {
		case <-time.After(min(time.Until(end), time.Second)):
			if !caller.Gone() {
				continue
			}
		case <-ended:
		case <-j.duty.Taking.Done():
		}
		break
	}
	if now, err := only(j.load(toShow, job.id)); err == nil {
		return now
	}
	return job
}

// update changes one job.
func (j *Jobs) update(id string, do func(*commit, *Job) error) (*Job, error) {
	var job *Job
	err := j.change(func(c *commit) (err error) {
		if job, err = only(c.edit(parseID(id))); err != nil {
			return err
		}
		return do(c, job)
	})
	if err != nil {
		return nil, err
	}
	return job, nil
}

// Cancel ends a job that has not ended. It is never begun again, and an attempt that is under way is told to stop.
func (j *Jobs) Cancel(id, by string) (*Job, error) {
	return j.update(id, func(c *commit, job *Job) error {
		if job.state == succeeded || job.state == failed {
			return problem.Conflict("the job has %s already", stateNames[job.state])
		}
		c.end(job, event{state: cancelled, by: by})
		return nil
	})
}

// end ends a job from outside, unless it has ended.
func (c *commit) end(job *Job, e event) {
	if job != nil && !job.state.hasEnded() {
		e.at, job.failure = micros(), cmp.Or(e.error, job.failure)
		job.record(e)
		c.put(job)
	}
}

// Retry queues a job that has failed or was cancelled, with all attempts ahead of it.
func (j *Jobs) Retry(id, by string) (*Job, error) {
	return j.update(id, func(c *commit, job *Job) error {
		if job.state != failed && job.state != cancelled || c.changed[job.id] != nil {
			return problem.Conflict("only a job that has failed or was cancelled can be retried, and this one is %s", stateNames[job.state])
		}
		if _, err := c.attached(job.Queue); err != nil {
			return err
		}
		if other, err := c.holder(job.unique); other != nil || err != nil {
			return cmp.Or(err, error(errNotUnique))
		}
		job.forgiven = job.attempts
		job.since = c.now
		job.due = c.now
		job.status = status{}
		job.record(event{at: c.now, state: queued, by: by})
		c.claim(job)
		c.put(job)
		return nil
	})
}
