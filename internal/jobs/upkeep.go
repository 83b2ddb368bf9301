package jobs

import (
	"errors"
	"log/slog"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
)

const (
	upkeepEvery = 250 * time.Millisecond
	// A step of upkeep holds up a commit, so it is small, and repeated for as long as there is more.
	stepJobs  = 5000
	stepBytes = 4 << 20
)

// keepTime lines jobs up as they come due.
func (j *Jobs) keepTime() {
	for wait := time.Duration(0); clock.Sleep(j.duty.Taking, wait, j.alarm); {
		now := micros()
		j.mu.Lock()
		wait = time.Duration(min(j.promote(now)-now, time.Second.Microseconds())) * time.Microsecond // the wall clock may be set
		j.mu.Unlock()
	}
}

// keepUp fails the jobs that have expired, and gives back the room of old records.
func (j *Jobs) keepUp() {
	var failure error
	for clock.Sleep(j.duty.Taking, upkeepEvery, nil) {
		j.intake.Wake() // for what an earlier commit could not store
		err := errors.Join(j.repeat(j.failExpired), j.repeat(j.forget), j.repeat(j.compact))
		if err != nil && failure == nil && j.duty.Taking.Err() == nil {
			slog.Error("cannot tidy the jobs' records", "error", err)
		}
		failure = err
	}
}

// repeat takes steps while there is more to do, for a second at most.
func (j *Jobs) repeat(step func() (more bool, err error)) (err error) {
	for more, start := true, time.Now(); more && err == nil && time.Since(start) < time.Second && j.duty.Taking.Err() == nil; {
		more, err = step()
	}
	return err
}

// failExpired fails the jobs that have waited longer than their queue's expires, though no worker has come for them.
func (j *Jobs) failExpired() (more bool, err error) {
	for _, q := range *j.queues.Load() {
		policy := q.policy()
		if policy.Expires == 0 {
			continue
		}
		cutoff := micros() - policy.Expires.Microseconds()
		ids := j.oldest(q.lane, cutoff, func(s slot) bool { return j.runs[s] == nil && j.at(s).since <= cutoff }, queued, retrying)
		if len(ids) == 0 {
			continue
		}
		more = true
		expiry := func(job *Job) event { return event{state: failed, error: policy.ExpiryError(job.failure)} }
		err = errors.Join(err, j.endAll(ids, expiry))
	}
	return more, err
}

// oldest returns a step's worth of the jobs in some states that were created by a time and pass a test.
func (j *Jobs) oldest(l *lane, by int64, passes func(slot) bool, in ...state) (ids []ID) {
	j.mu.Lock()
	defer j.mu.Unlock()
	size := 0
	for _, s := range in {
		l.byState[s].Ascend(func(m mark) bool {
			if m.rank > by || len(ids) == stepJobs || size > stepBytes {
				return false
			}
			if passes(m.slot) {
				ids = append(ids, j.at(m.slot).id)
				size += int(j.at(m.slot).stored.size)
			}
			return true
		})
	}
	return ids
}

func (j *Jobs) endAll(ids []ID, how func(*Job) event) error {
	return <-j.submit(func(c *commit) error {
		jobs, err := c.edit(ids...)
		for _, job := range jobs {
			if job != nil {
				c.end(job, how(job))
			}
		}
		return err
	})
}

// forget removes the oldest of the jobs that have ended, as far as the limits call for. Each gets a tombstone
// first, since the journal of open jobs may still have it from before its end, and a start would run that.
func (j *Jobs) forget() (more bool, err error) {
	var spent []ending
	var tombstones batch
	limits := j.config.Load().Bus
	j.mu.Lock()
	left, cutoff := j.ended, micros()-limits.History.Microseconds()
	for i := range min(j.endings.Len(), stepJobs) {
		at := j.endings.At(i)
		if e := j.at(at.slot); at.isOf(e) {
			if e.due > cutoff && left.count <= limits.MaxHistory && config.Size(left.bytes) <= min(limits.MaxDisk, j.disk)/4 {
				break
			}
			left.add(-1, int(e.stored.size))
			tombstones.addStored(tombstoneOf(&e.summary))
		}
		spent = append(spent, at)
	}
	j.mu.Unlock()
	if len(spent) == 0 {
		return false, nil
	}
	if err := j.pending.Append(tombstones.records...); err != nil {
		return false, err
	}
	through := spent[len(spent)-1].seq
	err = <-j.submit(func(*commit) error { // within a commit, so that none of them is being retried meanwhile
		j.mu.Lock()
		defer j.mu.Unlock()
		for _, at := range spent {
			j.endings.PopFront()
			if at.isOf(j.at(at.slot)) {
				j.remove(at.slot)
			}
		}
		if j.endings.Len() > 0 {
			through = j.endings.Front().seq - 1
		}
		return nil
	})
	if err == nil && through > j.history.trimmed {
		err = j.history.trim(through)
	}
	return len(spent) == stepJobs, err
}

func (at ending) isOf(e *entry) bool {
	return e.stored.ended && e.stored.seq == at.seq && e.stored.offset == at.offset
}

// compact drops the head of the journal of open jobs as far as it has no job's latest copy. If much behind that is
// outdated too, it first copies the jobs at the head to the end.
func (j *Jobs) compact() (more bool, err error) {
	head, last := j.pending.trimmed, j.pending.Last()
	j.mu.Lock()
	for head < last && j.live[head+1] == 0 {
		head++
	}
	live := j.open.bytes
	j.mu.Unlock()
	if head > j.pending.trimmed {
		if err := j.pending.trim(head); err != nil {
			return false, err
		}
	}
	allowed := max(live, min(stepBytes, int64(j.config.Load().Bus.MaxDisk/16)))
	if left, _ := j.room(); left < allowed {
		allowed = max(allowed/4, 16<<10)
	}
	if j.pending.Bytes()-int64(j.pending.Count(subject)*recordCost)-live <= allowed {
		return false, nil
	}
	records, err := j.pending.Oldest(subject, head, stepJobs)
	if err != nil {
		return false, err
	}
	return true, <-j.submit(func(c *commit) error {
		j.mu.Lock()
		defer j.mu.Unlock()
		for _, record := range records {
			for at, head := range headsIn(record, false) {
				if s, known := j.byID[head.id]; known && j.at(s).stored == at {
					c.copies.addStored(record.Data[at.offset:][:at.size])
				}
			}
		}
		return nil
	})
}
