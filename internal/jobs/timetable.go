package jobs

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/stream"
)

// A timetable runs the schedules.
type timetable struct {
	table stream.Table[progress]
	stop  func() // ends the ticks, and waits for them

	mu       sync.Mutex
	progress map[string]progress
	status   map[string]client.ScheduleStatus
}

// progress says that a schedule with this rule has had its ticks up to a time.
type progress struct {
	Rule    string    `json:"rule"`
	Through time.Time `json:"through"`
}

func (t *timetable) open(store *stream.Engine) (err error) {
	t.stop = func() {}
	t.table, t.progress, err = stream.LoadTable[progress](store, "schedules")
	return err
}

func (t *timetable) apply(j *Jobs, schedules map[string]*config.Schedule) {
	t.stop()
	ctx, cancel := context.WithCancel(j.duty.Taking)
	var tickers sync.WaitGroup
	t.stop = func() {
		cancel()
		tickers.Wait()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.status = map[string]client.ScheduleStatus{}
	for name := range t.progress {
		if schedules[name] == nil && t.table.Delete(name) == nil {
			delete(t.progress, name)
		}
	}
	for name, s := range schedules {
		if t.progress[name].Rule != s.Rule() {
			t.progress[name] = progress{s.Rule(), time.Now()}
			t.save(name, t.progress[name])
		}
		through := t.progress[name].Through
		t.status[name] = client.ScheduleStatus{Name: name, Queue: s.Queue, Next: s.Next(through).UTC()}
		tickers.Go(func() { t.tick(ctx, j, name, s, through) })
	}
}

// save may fail, since a tick that is made again is a repeat of its job.
func (t *timetable) save(name string, p progress) {
	if err := t.table.Put(name, p); err != nil {
		slog.Warn("cannot store how far a schedule has come", "schedule", name, "error", err)
	}
}

// tick is the life of a schedule.
func (t *timetable) tick(ctx context.Context, j *Jobs, name string, s *config.Schedule, through time.Time) {
	for wait := time.Duration(0); clock.Sleep(ctx, min(wait, time.Second), nil); { // the wall clock may be set meanwhile
		if wait = time.Until(s.Next(through)); wait > 0 {
			continue
		}
		due := latestTick(s, through, time.Now())
		_, _, err := j.Add(Order{
			Queue: s.Queue, Payload: []byte(s.Payload), Priority: s.Priority, By: "schedule " + name,
			Caller: "schedule " + name, IdempotencyKey: strconv.FormatInt(due.UnixMicro(), 10),
		})
		status := client.ScheduleStatus{Name: name, Queue: s.Queue, Next: due.UTC()}
		// A 422 says that the tick has had its job, with another payload.
		if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status != http.StatusUnprocessableEntity {
			status.Error, wait = err.Error(), time.Second
		} else {
			through, status.Next = due, s.Next(due).UTC()
			t.save(name, progress{s.Rule(), through})
		}
		t.mu.Lock()
		if status.Error != "" && t.status[name].Error == "" {
			slog.Warn("a schedule's tick waits", "schedule", name, "error", err)
		}
		t.status[name] = status
		t.progress[name] = progress{s.Rule(), through}
		t.mu.Unlock()
	}
}

// latestTick returns the last of the ticks between two times, of which there is one at least.
func latestTick(s *config.Schedule, after, now time.Time) time.Time {
	for back := time.Millisecond; back < now.Sub(after); back *= 2 { // so as not to go through all of a long absence
		if from := now.Add(-back); !s.Next(from).After(now) {
			after = from
		}
	}
	tick := s.Next(after)
	for next := s.Next(tick); !next.After(now); next = s.Next(tick) {
		tick = next
	}
	return tick
}

// Schedules describes all schedules, in the order of their names.
func (j *Jobs) Schedules() []client.ScheduleStatus {
	t := &j.timetable
	t.mu.Lock()
	defer t.mu.Unlock()
	list := []client.ScheduleStatus{}
	for _, name := range slices.Sorted(maps.Keys(t.status)) {
		list = append(list, t.status[name])
	}
	return list
}
