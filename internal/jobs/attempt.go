package jobs

import (
	"context"
	"strconv"
	"time"

	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/message"
)

// An Attempt is a job as it is handed out.
type Attempt struct {
	job     *Job
	number  int
	Receipt string
	timeout time.Duration
}

// AppendJSON appends the attempt as a [client.JobAttempt].
func (a Attempt) AppendJSON(b []byte) []byte {
	b = append(message.IDCoding.AppendEncode(append(b, `{"id":"`...), a.job.id[:]), `","payload":`...)
	if a.job.Route != "" {
		b = decodeWrite(a.job.payload).appendJSON(b)
	} else {
		b = append(b, a.job.payload...)
	}
	if a.job.key != "" {
		b = message.AppendString(append(b, `,"key":`...), a.job.key)
	}
	if t := a.job.trace; t.Parent != "" {
		b = message.AppendString(append(b, `,"traceparent":`...), t.Parent)
	}
	if t := a.job.trace; t.State != "" {
		b = message.AppendString(append(b, `,"tracestate":`...), t.State)
	}
	if a.timeout > 0 {
		b = strconv.AppendFloat(append(b, `,"timeout":`...), a.timeout.Seconds(), 'f', -1, 64)
	}
	b = strconv.AppendInt(append(b, `,"attempt":`...), int64(a.number), 10)
	return append(message.AppendString(append(b, `,"receipt":`...), a.Receipt), '}')
}

// prepare reads the jobs of some attempts, and notes who makes them. It leaves out those that have been cancelled since.
func (j *Jobs) prepare(taken []delivery.Attempt[*run], by string, abort context.CancelFunc) (attempts []Attempt, void []string, err error) {
	ids := make([]ID, len(taken))
	for i, t := range taken {
		ids[i] = t.Item.id
	}
	jobs, err := j.load(asStored, ids...)
	if err != nil {
		return nil, nil, err
	}
	attempts = make([]Attempt, 0, len(taken))
	j.mu.Lock()
	defer j.mu.Unlock()
	for i, t := range taken {
		if r := t.Item; r.over {
			void = append(void, t.Receipt)
		} else {
			r.loaded, r.attempt.by, r.abort = jobs[i], by, abort
			attempts = append(attempts, Attempt{jobs[i], t.Number, t.Receipt, r.task.Timeout})
		}
	}
	return attempts, void, nil
}

// unread is the outcome for attempts whose jobs cannot be read.
var unread = delivery.Outcome{Verdict: delivery.Untried, Wait: upkeepEvery}
