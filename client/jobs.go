package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// A State is where a job stands.
type State string

// The states. A job in one of the last three has ended.
const (
	Scheduled State = "scheduled"
	Queued    State = "queued"
	Running   State = "running"
	Retrying  State = "retrying"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// HasEnded reports whether a job in this state runs no more, unless it is retried.
func (s State) HasEnded() bool { return s == Succeeded || s == Failed || s == Cancelled }

// A NewJob asks for a job.
type NewJob struct {
	Queue   string          `json:"queue"`
	Payload json.RawMessage `json:"payload,omitempty"`
	// Priority is from 0 to 9, the higher first. Nil means 5.
	Priority *int `json:"priority,omitempty"`
	// Key orders the job behind the earlier ones that have the same.
	Key   string    `json:"key,omitempty"`
	RunAt time.Time `json:"run_at,omitzero"`
	Delay Duration  `json:"delay,omitempty"`
	// Timeout is for each attempt, in place of the queue's.
	Timeout Duration `json:"timeout,omitempty"`
	// IdempotencyKey makes a repeat on the same queue return the first job, for as long as its record is kept.
	IdempotencyKey string `json:"idempotency_key,omitempty"`
	// Wait delays the reply until the job has ended, for at most this long.
	Wait Duration `json:"wait,omitempty"`
	// Trace is that of the call's own header unless it is given.
	Trace
}

// A Job is a job's record.
type Job struct {
	ID       string    `json:"id"`
	Queue    string    `json:"queue"`
	State    State     `json:"state"`
	Priority int       `json:"priority"`
	Key      string    `json:"key,omitempty"`
	Created  time.Time `json:"created"`
	// RunAt is when a job that is scheduled or retrying is due.
	RunAt    time.Time `json:"run_at,omitzero"`
	Attempts int       `json:"attempts"`
	// Payload has only the method and path of a queued write.
	Payload  json.RawMessage `json:"payload,omitempty"`
	Progress json.RawMessage `json:"progress"`
	Result   json.RawMessage `json:"result"`
	Error    string          `json:"error"`
	History  []Event         `json:"history"`
	// Duplicate says that the NewJob has repeated this job's idempotency key.
	Duplicate bool `json:"duplicate,omitempty"`
	Trace
}

// An Event is a job's change of state.
type Event struct {
	At    time.Time `json:"at"`
	State State     `json:"state"`
	// By is the route, schedule, token, worker or upstream that has brought it about.
	By    string `json:"by,omitempty"`
	Error string `json:"error,omitempty"`
}

// Jobs are one page of a listing, the newest first. Cursor is set if there are more.
type Jobs struct {
	Jobs   []Job  `json:"jobs"`
	Cursor string `json:"cursor"`
}

// A JobFilter says which jobs to list. What is empty in it does not count.
type JobFilter struct {
	Queue  string
	State  State
	Cursor string
	Limit  int
}

// A JobPull asks for jobs.
type JobPull struct {
	Pull
	// Worker is the name that goes into their history.
	Worker string `json:"worker,omitempty"`
}

// A JobAttempt is a job as a worker gets it.
type JobAttempt struct {
	ID      string          `json:"id"`
	Payload json.RawMessage `json:"payload"`
	Key     string          `json:"key,omitempty"`
	Attempt int             `json:"attempt"`
	Receipt string          `json:"receipt"`
	// Timeout is the seconds after which the lease ends, however it is extended. Zero means none.
	Timeout float64 `json:"timeout,omitempty"`
	Trace
}

// JobAttempts answer a JobPull.
type JobAttempts struct {
	Jobs []JobAttempt `json:"jobs"`
	// Lease is in seconds.
	Lease float64 `json:"lease"`
}

// A JobAck ends attempts as successes.
type JobAck struct {
	Receipts
	// Results are by receipt. One that is here need not be listed too.
	Results map[string]json.RawMessage `json:"results,omitempty"`
}

// A JobExtension also sets the jobs' progress, which is any JSON.
type JobExtension struct {
	Extension
	Progress json.RawMessage `json:"progress,omitempty"`
}

// Extended answers a JobExtension, and a worker's ack or nack.
type Extended struct {
	Settled
	// Cancelled are the receipts whose jobs are to be given up.
	Cancelled []string `json:"cancelled"`
}

// QueueKeys are a queue's keys, as in the file.
type QueueKeys struct {
	Push        *Push  `json:"push,omitempty"`
	Rate        string `json:"rate,omitempty"`
	Concurrency int    `json:"concurrency,omitempty"`
	Lease       string `json:"lease,omitempty"`
	Timeout     string `json:"timeout,omitempty"`
	Expires     string `json:"expires,omitempty"`
	Retry       *Retry `json:"retry,omitempty"`
	// MaxBacklog is a count, or a size such as "1GB".
	MaxBacklog any `json:"max_backlog,omitempty"`
}

// A Queue is a queue's keys and its state, in which Dead counts the jobs that have failed.
type Queue struct {
	GroupState
	QueueKeys
}

// Queues lists all queues.
type Queues struct {
	Queues []Queue `json:"queues"`
}

// ScheduleStatus describes a schedule.
type ScheduleStatus struct {
	Name  string    `json:"name"`
	Queue string    `json:"queue"`
	Next  time.Time `json:"next"`
	// Error says why the tick that is due has no job yet.
	Error string `json:"error,omitempty"`
}

func jobPath(id, rest string) string { return "/v1/jobs/" + url.PathEscape(id) + rest }

// AddJob returns a new job once it is on disk, or with its Wait once that or the job has ended.
func (c *Client) AddJob(ctx context.Context, job NewJob) (Job, error) {
	return call[Job](ctx, c, http.MethodPost, "/v1/jobs", job)
}

// Job returns a job's record. With a wait, it returns once the job has ended or that time has.
func (c *Client) Job(ctx context.Context, id string, wait time.Duration) (Job, error) {
	return call[Job](ctx, c, http.MethodGet, jobPath(id, "?wait="+url.QueryEscape(wait.String())), nil)
}

// Jobs lists jobs.
func (c *Client) Jobs(ctx context.Context, f JobFilter) (Jobs, error) {
	query := url.Values{"queue": {f.Queue}, "state": {string(f.State)}, "cursor": {f.Cursor}}
	if f.Limit > 0 {
		query.Set("limit", strconv.Itoa(f.Limit))
	}
	return call[Jobs](ctx, c, http.MethodGet, "/v1/jobs?"+query.Encode(), nil)
}

// Cancel ends a job that waits or runs. It is never begun again.
func (c *Client) Cancel(ctx context.Context, id string) (Job, error) {
	return call[Job](ctx, c, http.MethodPost, jobPath(id, "/cancel"), nil)
}

// Retry queues a job that has failed or was cancelled, with all attempts ahead of it.
func (c *Client) Retry(ctx context.Context, id string) (Job, error) {
	return call[Job](ctx, c, http.MethodPost, jobPath(id, "/retry"), nil)
}
