package jobs

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/problem"
)

// Add returns a new job once it is on disk, or the earlier one that the order repeats.
func (j *Jobs) Add(o Order) (job *Job, repeat bool, err error) {
	fresh, err := o.job()
	if err != nil {
		return nil, false, err
	}
	var earlier *Job
	err = j.change(func(c *commit) (err error) {
		if earlier, err = c.repeated(fresh); err != nil || earlier != nil {
			return err
		}
		return c.add(fresh, &o)
	})
	switch {
	case err != nil:
		return nil, false, err
	case earlier != nil:
		return earlier, true, nil
	}
	return fresh, false, nil
}

// holder returns the job that has a key, or nil.
func (c *commit) holder(h dedupe.Hash) (*Job, error) {
	if job := c.claimed[h]; job != nil || h == (dedupe.Hash{}) {
		return job, nil
	}
	c.mu.Lock()
	s, held := c.byHash[h]
	var id ID
	if held {
		id = c.at(s).id
	}
	c.mu.Unlock()
	if !held {
		return nil, nil
	}
	jobs, err := c.load(toShow, id)
	if err != nil {
		return nil, problem.Unavailable(err)
	}
	return jobs[0], nil
}

// repeated returns the earlier job that a fresh one repeats, or nil. It fails if another job has one of its keys.
func (c *commit) repeated(fresh *Job) (*Job, error) {
	earlier, err := c.holder(fresh.once)
	if earlier != nil && earlier.fingerprint != fresh.fingerprint {
		return nil, problem.New(http.StatusUnprocessableEntity, "the idempotency key has been used for a different request")
	}
	if earlier != nil || err != nil {
		return earlier, err
	}
	earlier, err = c.holder(fresh.unique)
	// A repeat is given the first one's reply, so it must be known to be the same caller's.
	if earlier != nil && (earlier.fingerprint != fresh.fingerprint || earlier.caller != fresh.caller || fresh.caller == dedupe.Hash{}) {
		return nil, errNotUnique
	}
	return earlier, err
}

var errNotUnique = problem.Conflict("there may be only one such job, and there is one already")

func (c *commit) add(job *Job, o *Order) error {
	q, err := c.attached(job.Queue)
	if err != nil {
		return err
	}
	if err := c.charge(q, len(job.payload)); err != nil {
		return problem.Unavailable(err)
	}
	c.stamp = max(c.stamp+1, c.now)
	job.created, job.due = c.stamp, c.now
	first := event{at: job.created, state: queued, by: strings.Clone(o.By)}
	if at := o.RunAt.UnixMicro(); at > c.now {
		job.due, first.state = at, scheduled
	}
	job.since = job.due
	job.record(first)
	c.claim(job)
	c.put(job)
	return nil
}

func (c *commit) claim(job *Job) {
	for _, h := range [...]dedupe.Hash{job.once, job.unique} {
		if h != (dedupe.Hash{}) {
			c.claimed[h] = job
		}
	}
}

// charge adds a job to the backlogs, unless one is full.
func (c *commit) charge(q *queue, size int) error {
	const overhead = 100
	limits := c.config.Load().Bus
	if c.backlogs == nil {
		c.backlogs = map[*queue]*tally{}
		c.left, c.full = c.room()
		c.mu.Lock()
		c.total = c.open.count
		c.mu.Unlock()
	}
	b := c.backlogs[q]
	if b == nil {
		c.mu.Lock()
		b = new(q.lane.backlog)
		c.mu.Unlock()
		c.backlogs[q] = b
	}
	switch limit := q.settings.Load().Config.MaxBacklog.Within(limits); {
	case limit.IsReachedBy(b.count, b.bytes):
		return fmt.Errorf("queue %s is at its max_backlog of %s", q.name, limit)
	case c.total >= limits.MaxJobs:
		return fmt.Errorf("the queues hold their max_jobs of %d", limits.MaxJobs)
	case c.left <= 0:
		return c.full
	}
	b.add(1, size+overhead)
	c.total++
	c.left -= int64(size + overhead)
	return nil
}
