package api

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/jobs"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/problem"
)

const (
	maxProgress = 16 * config.KB
	maxWorker   = 200
	jobsPage    = 100
)

// by returns who makes the call, for a job's history.
func (c *call) by() string {
	if c.grant != nil {
		return "token " + c.grant.Name
	}
	return "api"
}

// checkJSON refuses what would spoil the replies that it is to be embedded in.
func checkJSON(member string, value []byte, limit config.Size) error {
	switch {
	case config.Size(len(value)) > limit:
		return problem.New(http.StatusRequestEntityTooLarge, "%s: is larger than %s", member, limit)
	case !message.IsEmbeddable(value):
		return fmt.Errorf("%s: must be UTF-8, and nested at most 100 deep", member)
	}
	return nil
}

func addJob(c *call) error {
	var asked client.NewJob
	if err := c.decode(&asked); err != nil {
		return err
	}
	if asked.Queue == "" {
		return errors.New("queue: name the queue")
	}
	if c.grant != nil && !slices.Contains(c.grant.Enqueue, asked.Queue) {
		return problem.New(http.StatusForbidden, "the token may not add jobs to %.200q", asked.Queue)
	}
	order := jobs.Order{
		Queue: asked.Queue, Payload: asked.Payload, Priority: *cmp.Or(asked.Priority, new(config.DefaultPriority)), Key: asked.Key, RunAt: asked.RunAt,
		IdempotencyKey: cmp.Or(asked.IdempotencyKey, message.IdempotencyKeyIn(c.Header)), By: c.by(), Trace: cmp.Or(asked.Trace, c.Header.Trace()),
	}
	if order.Payload == nil {
		order.Payload = []byte("null")
	}
	delay, delayErr := duration("delay", asked.Delay, config.MaxDelay)
	timeout, timeoutErr := duration("timeout", asked.Timeout, config.MaxDelay)
	wait, waitErr := duration("wait", asked.Wait, config.MaxWait)
	if err := cmp.Or(delayErr, timeoutErr, waitErr, checkJSON("payload", order.Payload, config.MaxMessage)); err != nil {
		return err
	}
	order.Timeout = timeout
	if delay > 0 {
		order.RunAt = time.Now().Add(delay)
		if !asked.RunAt.IsZero() {
			return errors.New("give run_at or delay, not both")
		}
	}
	job, repeat, err := c.jobs.Add(order)
	if err != nil {
		return err
	}
	view, status := c.jobs.Await(c.Client, job, wait).View(), http.StatusCreated
	view.Duplicate = repeat
	if repeat {
		status = http.StatusOK
	}
	c.resp.Header.Add("Location", "/v1/jobs/"+view.ID)
	c.encode(status, "application/json", view)
	return nil
}

// job returns the one in the path. A narrow token finds only those of the queues that it lists.
func (c *call) job(listed func(*config.Grant) []string) (*jobs.Job, error) {
	job, err := c.jobs.Get(c.name())
	if err == nil && c.grant != nil && !slices.Contains(listed(c.grant), job.Queue) {
		return nil, problem.New(http.StatusForbidden, "the token may not make this call on that job's queue")
	}
	return job, err
}

func getJob(c *call) error {
	wait, err := duration("wait", client.Duration(c.query().Get("wait")), config.MaxWait)
	if err != nil {
		return err
	}
	job, err := c.job(func(g *config.Grant) []string { return slices.Concat(g.Enqueue, g.Consume) })
	if err != nil {
		return err
	}
	return c.reply(c.jobs.Await(c.Client, job, wait).View(), nil)
}

func changeJob(do func(j *jobs.Jobs, id, by string) (*jobs.Job, error)) operation {
	return answer(func(c *call) (client.Job, error) {
		job, err := c.job(func(g *config.Grant) []string { return g.Enqueue })
		if err == nil {
			job, err = do(c.jobs, job.Name(), c.by())
		}
		if err != nil {
			return client.Job{}, err
		}
		return job.View(), nil
	})
}

func listJobs(c *call) error {
	query := c.query()
	limit, err := pageSize(query.Get("limit"), jobsPage)
	if err != nil {
		return err
	}
	return c.reply(c.jobs.List(client.JobFilter{Queue: query.Get("queue"), State: client.State(query.Get("state")), Cursor: query.Get("cursor"), Limit: limit}))
}

func pullJobs(c *call) error {
	ask := client.JobPull{Pull: client.Pull{Max: 1}}
	wait, err := c.decodePull(&ask, &ask.Pull)
	if err != nil {
		return err
	}
	if len(ask.Worker) > maxWorker {
		return fmt.Errorf("worker: is longer than %d bytes", maxWorker)
	}
	queue := c.name()
	attempts, lease, err := c.jobs.Pull(c.Client, "worker "+cmp.Or(ask.Worker, c.IP), queue, ask.Max, wait)
	if err != nil {
		return err
	}
	c.unsent = func() {
		var receipts []string
		for _, attempt := range attempts {
			receipts = append(receipts, attempt.Receipt)
		}
		_, _ = c.jobs.Settle(queue, receipts, unsent, nil)
	}
	return c.sendJSON(http.StatusOK, func(b []byte) []byte {
		return appendLease(appendList(append(b, `{"jobs":`...), attempts, jobs.Attempt.AppendJSON), lease)
	})
}

func ackJobs(c *call) error {
	var ack client.JobAck
	body, err := c.read(maxBatchBody)
	if err = cmp.Or(err, unmarshal(body, &ack)); err != nil {
		return err
	}
	unlisted := maps.Clone(ack.Results)
	for _, receipt := range ack.Receipts.Receipts {
		delete(unlisted, receipt)
	}
	ack.Receipts.Receipts = slices.AppendSeq(ack.Receipts.Receipts, maps.Keys(unlisted))
	for _, result := range ack.Results {
		err = cmp.Or(err, checkJSON("results", result, config.MaxMessage))
	}
	if err = cmp.Or(err, checkReceipts(ack.Receipts)); err != nil {
		return err
	}
	return c.reply(c.jobs.Settle(c.name(), ack.Receipts.Receipts, delivery.Outcome{}, ack.Results))
}

func nackJobs(j *jobs.Jobs, queue string, n client.Nack) (client.Extended, error) {
	outcome, err := outcomeOf(n)
	if err != nil {
		return client.Extended{}, err
	}
	return j.Settle(queue, n.Receipts.Receipts, outcome, nil)
}

func extendJobs(j *jobs.Jobs, queue string, e client.JobExtension) (client.Extended, error) {
	lease, err := leaseOf(e.Extension)
	if err = cmp.Or(err, checkJSON("progress", e.Progress, maxProgress)); err != nil {
		return client.Extended{}, err
	}
	return j.Extend(queue, e.Receipts.Receipts, lease, e.Progress)
}
