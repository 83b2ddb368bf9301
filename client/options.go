package client

import (
	"crypto/rand"
	"errors"
	"time"
	"unicode/utf8"
)

// A MessageOption is for [Client.Publish].
type MessageOption interface{ onMessage(*Publication) }

// A JobOption is for [Client.Enqueue], [Client.Send] and [Call].
type JobOption interface{ onJob(*NewJob) }

// An Option is for a message or a job.
type Option interface {
	MessageOption
	JobOption
}

type (
	messageOption func(*Publication)
	jobOption     func(*NewJob)
	option        struct {
		messageOption
		jobOption
	}
)

func (o messageOption) onMessage(p *Publication) { o(p) }
func (o jobOption) onJob(j *NewJob)              { o(j) }

// WithKey makes those with the same key go one at a time, in order.
func WithKey(key string) Option {
	return option{func(p *Publication) { p.Key = key }, func(j *NewJob) { j.Key = key }}
}

// WithIdempotencyKey makes a repeat with the same key, on the same topic or queue, a duplicate of the first.
func WithIdempotencyKey(key string) Option {
	return option{func(p *Publication) { p.IdempotencyKey = key }, func(j *NewJob) { j.IdempotencyKey = key }}
}

// WithDelay holds a message or job back for up to a year.
func WithDelay(d time.Duration) Option {
	return option{func(p *Publication) { p.Delay = durationOf(d) }, func(j *NewJob) { j.Delay = durationOf(d) }}
}

// WithRetries gives a message a random idempotency key unless it has one, so that it can be sent again when its fate
// is unknown. That is not the default because weir has room for only so many keys: as it comes, for about 8,000 a
// second from all publishers.
func WithRetries() MessageOption {
	return messageOption(func(p *Publication) {
		if p.IdempotencyKey == "" {
			p.IdempotencyKey = rand.Text()
		}
	})
}

// WithHeader sets one of a message's headers.
func WithHeader(name, value string) MessageOption {
	return messageOption(func(p *Publication) {
		if p.Headers == nil {
			p.Headers = map[string]string{}
		}
		p.Headers[name] = value
	})
}

// WithPriority is from 0 to 9, and the higher goes first. The default is 5.
func WithPriority(priority int) JobOption {
	return jobOption(func(j *NewJob) { j.Priority = &priority })
}

// WithRunAt holds a job back until a time.
func WithRunAt(at time.Time) JobOption { return jobOption(func(j *NewJob) { j.RunAt = at }) }

// WithTimeout bounds each of a job's attempts, in place of the queue's timeout.
func WithTimeout(d time.Duration) JobOption {
	return jobOption(func(j *NewJob) { j.Timeout = durationOf(d) })
}

// checkKey refuses bytes that JSON would replace, which would make different keys the same.
func checkKey(idempotencyKey string) error {
	if !utf8.ValidString(idempotencyKey) {
		return errors.New("an idempotency key must be UTF-8")
	}
	return nil
}
