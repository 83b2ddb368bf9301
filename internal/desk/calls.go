package desk

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/jobs"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/problem"
)

// nobody is the client of a call that does not wait for long.
var nobody = exchange.Until{Context: context.Background()}

type added struct {
	Job    *jobs.Job
	Repeat bool
}

type awaited struct {
	ID   string
	Wait time.Duration
}

// A Report is the works' part of a node's status.
type Report struct {
	// Known says that the node which runs them has answered.
	Known     bool
	Bus       client.BusStatus
	Queues    []client.Queue
	Schedules []client.ScheduleStatus
}

// These are what a node asks of the owner for its routes, and for its status.
var (
	publish = define("publish", func(w *Works, _ exchange.Client, d message.Draft) (bus.Result, error) {
		return w.Bus.Publish([]message.Draft{d}, true)[0], nil
	})
	add = define("add", func(w *Works, _ exchange.Client, o jobs.Order) (a added, err error) {
		a.Job, a.Repeat, err = w.Jobs.Add(o)
		return a, err
	})
	await = define("await", func(w *Works, caller exchange.Client, a awaited) (*jobs.Job, error) {
		job, err := w.Jobs.Get(a.ID)
		if err != nil {
			return nil, err
		}
		return w.Jobs.Await(caller, job, a.Wait), nil
	})
	report = define("report", func(w *Works, _ exchange.Client, _ struct{}) (Report, error) {
		return Report{Known: true, Bus: w.Bus.Status(), Queues: w.Jobs.Queues().Queues, Schedules: w.Jobs.Schedules()}, nil
	})
)

// Publish is [bus.Bus.Publish] for one message, with a confirm.
func (d *Desk) Publish(draft message.Draft) (bus.Result, error) {
	result, err := publish.call(d, nobody, draft)
	if err == nil && result.Err != nil {
		err = result.Err
	}
	return result, err
}

// Add is [jobs.Jobs.Add] for a route.
func (d *Desk) Add(o jobs.Order) (job *jobs.Job, repeat bool, err error) {
	a, err := add.call(d, nobody, o)
	// The route's queue is in this node's file, and soon in the owner's.
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status == http.StatusNotFound {
		err = problem.Unavailable(err)
	}
	return a.Job, a.Repeat, err
}

// Get is [jobs.Jobs.Get].
func (d *Desk) Get(id string) (*jobs.Job, error) { return await.call(d, nobody, awaited{ID: id}) }

// Await is [jobs.Jobs.Await].
func (d *Desk) Await(caller exchange.Client, job *jobs.Job, wait time.Duration) *jobs.Job {
	if wait > 0 {
		if now, err := await.call(d, caller, awaited{job.Name(), wait}); err == nil {
			return now
		}
	}
	return job
}

// Report describes the works. It is empty while no node that runs them can be reached.
func (d *Desk) Report() Report {
	if d.HasOwner() {
		if r, err := report.call(d, nobody, struct{}{}); err == nil {
			return r
		}
	}
	return Report{Bus: client.BusStatus{Groups: []client.Group{}}, Queues: []client.Queue{}, Schedules: []client.ScheduleStatus{}}
}
