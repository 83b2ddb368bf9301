package jobs

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/pack"
	"github.com/weirproxy/weir/internal/problem"
)

// RestoreQueues stores what [Snapshot.Queues] has emitted. Those that cannot run here are detached.
func (j *Jobs) RestoreQueues(items [][]byte) error {
	j.changing.Lock()
	defer j.changing.Unlock()
	if j.duty.Taking.Err() != nil {
		return problem.ErrStopping
	}
	names, err := j.catalog.Import(j.config.Load(), items)
	planned := j.catalog.Plan(j.config.Load())
	for _, name := range names {
		j.configure(name, planned[name])
	}
	return err
}

// Knows reports whether there is a job with the id of one that [Snapshot.Jobs] has emitted.
func (j *Jobs) Knows(item []byte) bool {
	var id ID
	copy(id[:], (&pack.Reader{Rest: item}).Bytes())
	j.mu.Lock()
	defer j.mu.Unlock()
	_, known := j.byID[id]
	return known
}

// CheckRoom returns an error if so many more open jobs would be more than max_jobs.
func (j *Jobs) CheckRoom(more int) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if most := j.config.Load().Bus.MaxJobs; more > 0 && j.open.count+more > most {
		return fmt.Errorf("its %d open jobs and the %d here are more than bus.max_jobs, which is %d", more, j.open.count, most)
	}
	return nil
}

// RestoreJobs stores what [Snapshot.Jobs] has emitted, whatever their queues' max_backlog. It returns how many it skips
// since their ids are known.
func (j *Jobs) RestoreJobs(items [][]byte) (known int, err error) {
	jobs := make([]*Job, 0, len(items))
	for _, item := range items {
		if j.Knows(item) {
			known++
			continue
		}
		job := decodeJob(item)
		if job.Queue == "" {
			return 0, errors.New("a job of the backup has no queue")
		}
		jobs = append(jobs, job)
	}
	return known, <-j.submit(func(c *commit) error {
		for _, job := range jobs {
			if err := c.restore(job); err != nil {
				return err
			}
		}
		return nil
	})
}

// restore cancels an open job that has been asked for again here, so that it does not run twice.
func (c *commit) restore(job *Job) error {
	c.stamp = max(c.stamp, job.created)
	if !job.state.hasEnded() {
		other, err := c.repeated(job)
		if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusServiceUnavailable {
			return err
		}
		if other != nil || errors.Is(err, errNotUnique) {
			c.end(job, event{state: cancelled, by: "restore", error: "another job has its idempotency key or its unique values"})
		} else {
			c.claim(job)
		}
	}
	c.put(job)
	return nil
}

// RestoreSchedules takes up the schedules that have the same name and rule here from where [Snapshot.Schedules] has them,
// unless they have had a later tick. Call it after their jobs are restored.
func (j *Jobs) RestoreSchedules(items [][]byte) error {
	j.changing.Lock()
	defer j.changing.Unlock()
	if j.duty.Taking.Err() != nil {
		return problem.ErrStopping
	}
	t, schedules := &j.timetable, j.config.Load().Schedules
	t.stop()
	defer t.apply(j, schedules)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, item := range items {
		var given namedProgress
		if err := json.Unmarshal(item, &given); err != nil {
			return fmt.Errorf("a schedule of the backup: %w", err)
		}
		s, own := schedules[given.Name], t.progress[given.Name].Through
		if s == nil || s.Rule() != given.Rule || own.After(given.Through) && s.Next(own.Add(-time.Microsecond)).Equal(own) {
			continue
		}
		if err := t.table.Put(given.Name, given.progress); err != nil {
			return err
		}
		t.progress[given.Name] = given.progress
	}
	return nil
}
