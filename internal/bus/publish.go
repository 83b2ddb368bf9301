package bus

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/problem"
)

const (
	// maxPending bounds the bytes that wait for a commit. Further publishers wait their turn.
	maxPending  = 32 << 20
	pendingCost = 300 // of a message, beside its size
	// confirmWithin is how long a publisher waits for a store that does not answer.
	confirmWithin = 5 * time.Second
)

// A Result is what has become of one message.
type Result struct {
	ID        string
	Duplicate bool
	Err       *client.Error
}

// Status returns the HTTP status for a message that was published alone.
func (r Result) Status() int {
	switch {
	case r.Err != nil:
		return r.Err.Status
	case r.Duplicate:
		return http.StatusOK
	}
	return http.StatusCreated
}

// AppendJSON appends the result as a [client.Published].
func (r Result) AppendJSON(b []byte) []byte {
	if r.Err != nil {
		b = message.AppendString(append(b, `{"error":`...), r.Err.Detail)
		b = strconv.AppendInt(append(b, `,"status":`...), int64(r.Err.Status), 10)
	} else {
		b = message.AppendString(append(b, `{"id":`...), r.ID)
		b = strconv.AppendBool(append(b, `,"duplicate":`...), r.Duplicate)
	}
	return append(b, '}')
}

// An item is a message on its way to a commit.
type item struct {
	*message.Message // nil if its draft is malformed
	hash             dedupe.Hash
	keyed, unrouted  bool
	Result
}

// A request is one caller's messages, which are committed together.
type request struct {
	items    []item
	claim    claim
	weight   int64
	admitted chan []Result // gets the results before they are stored; nil if the caller wants a confirm
	done     chan struct{}
}

// Publish returns when the messages are on disk. Unless confirm is set it does not wait for that, and they may
// be lost. The bus keeps the drafts' memory.
func (b *Bus) Publish(drafts []message.Draft, confirm bool) []Result {
	req := &request{items: make([]item, len(drafts)), claim: forPublishers}
	now := clock.Now()
	for i := range drafts {
		d, it := &drafts[i], &req.items[i]
		if it.Message, it.Err = d.Message(now); it.Err != nil {
			continue
		}
		it.keyed = d.IdempotencyKey != ""
		if it.keyed {
			it.hash = dedupe.HashOf(d.Topic, d.Publisher, d.IdempotencyKey)
		} else {
			it.Message.ID = message.NewID()
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), confirmWithin)
	defer cancel()
	return b.submit(ctx, req, confirm)
}

// move publishes messages that the bus has had before, and so have their ids.
func (b *Bus) move(messages []*message.Message, c claim) []Result {
	req := &request{items: make([]item, len(messages)), claim: c}
	for i, m := range messages {
		m.Once = dedupe.Key{}
		req.items[i].Message = m
	}
	return b.submit(context.Background(), req, true)
}

// moveAll is move for a caller who tries all of them again if one fails.
func (b *Bus) moveAll(messages []*message.Message) error {
	for _, result := range b.move(messages, forMoves) {
		if result.Err != nil {
			return result.Err
		}
	}
	return nil
}

func (b *Bus) submit(ctx context.Context, req *request, confirm bool) []Result {
	req.done = make(chan struct{})
	if !confirm {
		req.admitted = make(chan []Result, 1)
	}
	err := b.enqueue(ctx, req)
	if err == nil {
		select {
		case results := <-req.admitted:
			return results
		case <-req.done:
			return req.results()
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	b.refused.Add(uint64(len(req.items)))
	return slices.Repeat([]Result{{Err: problem.Unconfirmed(err)}}, len(req.items))
}

// enqueue puts a request into the next commit, once there is room among those that wait.
func (b *Bus) enqueue(ctx context.Context, req *request) error {
	for _, it := range req.items {
		if it.Message != nil {
			req.weight = min(req.weight+int64(it.Size()+pendingCost), maxPending)
		}
	}
	if err := b.pending.Acquire(ctx, req.weight); err != nil {
		return err
	}
	if !b.intake.Add(req) {
		b.pending.Release(req.weight)
		return problem.ErrStopping
	}
	return nil
}

func (r *request) results() []Result {
	results := make([]Result, len(r.items))
	for i := range r.items {
		results[i] = r.items[i].Result
	}
	return results
}
