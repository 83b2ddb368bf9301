package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
)

// A batcher needs no timer: whatever arrives while one request is under way forms the next.
type batcher struct {
	mu      sync.Mutex
	waiting []*outgoing
	sending chan struct{} // nil while no goroutine sends, and closed when that ends
}

func (b *batcher) add(m *outgoing, send func([]*outgoing)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting = append(b.waiting, m)
	if b.sending != nil {
		return
	}
	b.sending = make(chan struct{})
	go func() {
		for batch := b.take(); batch != nil; batch = b.take() {
			send(batch)
		}
	}()
}

// take returns the next batch, or nil to a goroutine that is to end.
func (b *batcher) take() (batch []*outgoing) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for size := 0; len(b.waiting) > 0 && len(batch) < MaxBatch && size < requestSize; {
		m := b.waiting[0]
		b.waiting[0], b.waiting = nil, b.waiting[1:]
		select {
		case <-m.left:
		default:
			batch = append(batch, m)
			size += len(m.text)
		}
	}
	if batch == nil {
		close(b.sending)
		b.sending = nil
	}
	return batch
}

func (b *batcher) wait() {
	b.mu.Lock()
	sending := b.sending
	b.mu.Unlock()
	if sending != nil {
		<-sending
	}
}

// An outgoing message has a caller who waits for done, unless it has left.
type outgoing struct {
	text   []byte
	left   <-chan struct{}
	done   chan struct{}
	result Published
	err    error
}

// sendBatch belongs to no caller, so that none can end it for the others.
func (c *Client) sendBatch(batch []*outgoing) {
	texts := make([][]byte, len(batch))
	for i, m := range batch {
		texts[i] = m.text
	}
	body := fmt.Appendf(nil, `{"messages":[%s]}`, bytes.Join(texts, []byte(",")))
	reply, err := callWithin[BatchResults](context.Background(), c, 0, http.MethodPost, "/v1/messages", encoded(body))
	if refusal, ok := errors.AsType[*Error](err); ok && len(batch) > 1 &&
		(refusal.Status == http.StatusBadRequest || refusal.Status == http.StatusRequestEntityTooLarge) {
		c.sendBatch(batch[:len(batch)/2]) // one has made the whole unreadable, and the reply does not say which
		c.sendBatch(batch[len(batch)/2:])
		return
	}
	if err == nil && len(reply.Results) != len(batch) {
		err = fmt.Errorf("%d messages got %d results", len(batch), len(reply.Results))
	}
	for i, m := range batch {
		m.err = err
		if err == nil {
			m.result, m.err = reply.Results[i], reply.Results[i].Err()
		}
		close(m.done)
	}
}
