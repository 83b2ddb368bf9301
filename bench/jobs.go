package main

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tidwall/gjson"
)

const (
	jobsPath  = "/v1/jobs"
	writePath = "/orders"
	jobResult = `{"ok":true}`
)

// The states of weir's jobs that the scenarios bring about.
const (
	scheduled = "scheduled"
	queued    = "queued"
	succeeded = "succeeded"
	failed    = "failed"
	cancelled = "cancelled"
)

// WritePath is the route that queues its requests.
func (site) WritePath() string { return writePath }

// Queue is the one that it puts them in.
func (site) Queue() string { return queueName }

func queuePath(queue int) string { return "/v1/queues/" + groupName(queue) }

// jobRows try several settings of each, since the best differ between machines, and between filling and draining.
func jobRows(enqueuers int) []row {
	return slices.Concat(
		loads(subject,
			traffic{Publishers: enqueuers, Connections: 1, Workers: 1000},
			traffic{Publishers: enqueuers, Connections: 2, Workers: 2000},
		),
		loads(jobPeer,
			traffic{Publishers: enqueuers, Connections: 1, Workers: 1000, PoolSize: 16},
			traffic{Publishers: enqueuers, Connections: 2, Workers: 2000, PoolSize: 32},
			traffic{Publishers: enqueuers, Connections: 2, Workers: 10_000, PoolSize: 64, CommitDelay: 200},
			traffic{Publishers: enqueuers, Connections: 4, Workers: 4000, PoolSize: 128, CommitDelay: 1000},
		),
	)
}

// weirJobs is a broker over one of weir's queues.
type weirJobs struct {
	weir     weirBroker
	front    poster // For the routes.
	enqueued atomic.Int64
}

// enqueuing is the call that adds a job. Any further members each end in a comma.
func enqueuing(queue int, members string, from *source, seq int, read func(reply []byte) error) call {
	const envelope = 64
	body := append(make([]byte, 0, envelope+len(members)+from.size), `{"queue":"`...)
	body = append(append(append(append(body, groupName(queue)...), `",`...), members...), `"payload":`...)
	return call{path: jobsPath, body: append(from.appendBody(body, seq), '}'), read: read}
}

func (w *weirJobs) publisher(from *source) (func(seq int) error, error) {
	return func(seq int) error {
		w.enqueued.Add(1)
		if w.weir.site.Writes {
			return w.front.do(w.weir.storing(writePath, from, seq))
		}
		return w.weir.api.do(enqueuing(0, "", from, seq, readStored))
	}, nil
}

// caller returns a function that adds a job and waits for its result. It is safe for concurrent use.
func (w *weirJobs) caller(from *source) func(seq int) error {
	return func(seq int) error {
		w.enqueued.Add(1)
		return w.weir.api.do(enqueuing(0, `"wait":"30s",`, from, seq, readResult))
	}
}

func readResult(reply []byte) error {
	if job := gjson.ParseBytes(reply); job.Get("state").Str != succeeded || job.Get("result").Raw != jobResult {
		return fmt.Errorf("a call did not get its result: %s", reply)
	}
	return nil
}

func (w *weirJobs) consume(ctx context.Context, queue, window int, into *tally) error {
	p := jobPulls
	if w.weir.site.Writes {
		p = writePulls
	}
	return p.consume(ctx, w.weir, queuePath(queue), window, into)
}

// backlog goes by what was sent, so that a job with no record counts too.
func (w *weirJobs) backlog(queue int) (int, error) {
	states, err := w.states(queue)
	return int(w.enqueued.Load()) - states[succeeded], err
}

// states counts a queue's jobs in each state that has any.
func (w *weirJobs) states(queue int) (map[string]int, error) {
	states := map[string]int{}
	return states, w.weir.api.do(call{path: queuePath(queue), read: func(reply []byte) error {
		for state, n := range gjson.GetBytes(reply, "states").Map() {
			if n.Int() > 0 {
				states[state] = int(n.Int())
			}
		}
		return nil
	}})
}
