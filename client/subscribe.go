package client

import (
	"context"
	"time"
)

// A Delivery is one attempt at a message, with its body decoded from JSON. If T is []byte, it is the body as it was
// published. A number that is decoded into an interface is a json.Number, so that no digit is lost.
type Delivery[T any] struct {
	// ID is the same on every attempt.
	ID        string
	Topic     string
	Key       string
	Published time.Time
	Headers   map[string]string
	Body      T
	// Attempt counts from 1.
	Attempt int
	// Trace is the one in its Headers, if any.
	Trace Trace
}

// A Handler acks a message by returning nil. An error or a panic has it tried again after the group's backoff, unless
// the error holds one from [Reject] or [RetryAfter].
type Handler[T any] func(context.Context, Delivery[T]) error

// Subscribe runs a handler on a group's messages until ctx ends. It extends their leases meanwhile, and waits out any
// outage. A body that is not a T becomes a dead letter with the reason.
//
// When ctx ends, the handlers under way finish and are acked, and it returns nil. A handler's context has the values of
// ctx, and ends only with [ErrLeaseLost] or [ErrStopped]. The only error is weir's refusal of the first pull, for an
// unknown group or a wrong token.
func Subscribe[T any](ctx context.Context, c *Client, group string, handler Handler[T], options ...ConsumerOption) error {
	s := source{c, groupPath(group, "")}
	return consume(ctx, s, func(ctx context.Context, limit int) ([]*attempt, time.Duration, error) {
		reply, err := pullMessages(ctx, s, limit)
		attempts := make([]*attempt, len(reply.Messages))
		for i := range reply.Messages {
			m := &reply.Messages[i]
			attempts[i] = &attempt{id: m.ID, receipt: m.Receipt, handle: func(ctx context.Context) ([]byte, error) {
				d, err := deliveryOf[T](m)
				if err != nil {
					return nil, Reject(err)
				}
				return nil, handler(ctx, d)
			}}
		}
		return attempts, seconds(reply.Lease), err
	}, settingsOf(options))
}

func pullMessages(ctx context.Context, s source, limit int) (MessageAttempts, error) {
	return post[MessageAttempts](ctx, s, "/pull", Pull{Max: limit, Wait: durationOf(pullWait)})
}

func deliveryOf[T any](m *MessageAttempt) (d Delivery[T], err error) {
	d = Delivery[T]{ID: m.ID, Topic: m.Topic, Key: m.Key, Published: m.Published, Headers: m.Headers, Attempt: m.Attempt}
	for name, value := range m.Headers {
		d.Trace.Set(name, value)
	}
	body := m.BodyBase64
	if m.Body != nil {
		body = m.Body
	}
	if raw, ok := any(&d.Body).(*[]byte); ok {
		*raw = body
	} else {
		d.Body, err = decode[T]("body", body)
	}
	return d, err
}
