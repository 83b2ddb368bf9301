package client

import (
	"context"
	"errors"
	"net/http"
)

// Publish returns when a message is on disk. The body is sent as JSON, but a []byte as it is. Concurrent calls share
// a request, and each succeeds or fails by itself.
//
// While no node can be reached it tries again, for 30 seconds or until ctx ends. If the message has left and is not
// confirmed, it is sent again only if it has an idempotency key, as [WithRetries] gives it. Otherwise the error is
// [ErrUnconfirmed]. So Publish never makes a duplicate.
func (c *Client) Publish(ctx context.Context, topic string, body any, options ...MessageOption) (Published, error) {
	p, err := NewPublication(topic, body, options...)
	if err != nil {
		return Published{}, err
	}
	text, err := encode(p)
	if err != nil {
		return Published{}, err
	}
	return write(ctx, p.IdempotencyKey != "", func() (Published, error) {
		m := &outgoing{text: text, left: ctx.Done(), done: make(chan struct{})}
		c.batches.add(m, c.sendBatch)
		select {
		case <-m.done:
			return m.result, m.err
		case <-ctx.Done():
			return Published{}, ctx.Err()
		}
	})
}

// NewPublication returns the message that [Client.Publish] would send, for [Client.PublishBatch] or to keep.
func NewPublication(topic string, body any, options ...MessageOption) (p Publication, err error) {
	p.Topic = topic
	for _, o := range options {
		o.onMessage(&p)
	}
	if raw, ok := body.([]byte); ok {
		p.BodyBase64, err = raw, checkSize("body", raw)
	} else {
		p.Body, err = encodeValue("body", body)
	}
	return p, errors.Join(err, checkKey(p.IdempotencyKey))
}

// Err returns the [*Error] for a message that was refused in a batch, or else nil.
func (p Published) Err() error {
	if p.Error == "" {
		return nil
	}
	return &Error{Title: http.StatusText(p.Status), Status: p.Status, Detail: p.Error}
}
