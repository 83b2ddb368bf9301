package jobs

import (
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/delivery"
)

// A queue is a running one. It is the source of its dispatcher's tasks.
type queue struct {
	jobs       *Jobs
	name       string
	lane       *lane
	settings   atomic.Pointer[settings]
	dispatcher *delivery.Dispatcher[*run]
	duty       *delivery.Duty
}

func (q *queue) policy() delivery.Policy {
	return delivery.Policy{Delivery: q.settings.Load().Config.Delivery}
}

// close returns when the pushes under way have ended.
func (q *queue) close() {
	q.duty.StopTaking()
	q.dispatcher.Close()
	q.duty.End()
}

func (q *queue) describe() client.Queue {
	s := q.settings.Load()
	d := client.Queue{GroupState: s.State(q.name)}
	d.InFlight, d.Totals = q.dispatcher.Counts().Describe()
	if s.Detached == "" {
		d.QueueKeys = s.Config.Keys()
	}
	q.jobs.mu.Lock()
	defer q.jobs.mu.Unlock()
	d.Backlog = q.lane.backlog.count
	d.BacklogBytes = q.lane.backlog.bytes
	d.Dead = q.lane.byState[failed].Len()
	d.States = map[client.State]int{}
	for s, all := range q.lane.byState {
		d.States[stateNames[s]] = all.Len()
		if first, found := all.Min(); found && state(s) != scheduled && !state(s).hasEnded() {
			d.OldestAge = max(d.OldestAge, time.Since(timeOf(q.jobs.at(first.slot).since)).Round(time.Millisecond).Seconds())
		}
	}
	return d
}
