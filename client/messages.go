package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// A Publication is a message as its publisher gives it.
type Publication struct {
	Topic string `json:"topic"`
	// Body is JSON. Any other content goes in BodyBase64.
	Body       json.RawMessage   `json:"body,omitempty"`
	BodyBase64 []byte            `json:"body_base64,omitempty"`
	Headers    map[string]string `json:"headers,omitempty"`
	// Key orders the message behind the earlier ones that have the same.
	Key string `json:"key,omitempty"`
	// IdempotencyKey makes a repeat on the same topic a duplicate, which is not delivered.
	IdempotencyKey string `json:"idempotency_key,omitempty"`
	// Delay is a duration such as "30s".
	Delay string `json:"delay,omitempty"`
}

// A Batch holds up to [MaxBatch] messages.
type Batch struct {
	Messages []Publication `json:"messages"`
}

// MaxBatch is the most messages in one batch, pull or page.
const MaxBatch = 1000

// Published is what has become of one message.
type Published struct {
	ID        string `json:"id,omitempty"`
	Duplicate bool   `json:"duplicate"`
	// In a batch, Error says why the message was refused, and Status is what it would have got alone.
	Error  string `json:"error,omitempty"`
	Status int    `json:"status,omitempty"`
}

// BatchResults answer a Batch, in its order.
type BatchResults struct {
	Results []Published `json:"results"`
}

// A Message is one as consumers see it.
type Message struct {
	ID        string            `json:"id"`
	Topic     string            `json:"topic"`
	Key       string            `json:"key,omitempty"`
	Published time.Time         `json:"published"`
	Headers   map[string]string `json:"headers"`
	// Body is set if the content is JSON, and otherwise BodyBase64 is.
	Body       json.RawMessage `json:"body,omitempty"`
	BodyBase64 []byte          `json:"body_base64,omitzero"`
}

// PublishBatch publishes messages. Those without an error in their result are on disk.
func (c *Client) PublishBatch(ctx context.Context, messages ...Publication) (BatchResults, error) {
	return call[BatchResults](ctx, c, http.MethodPost, "/v1/messages", Batch{messages})
}

// Stream yields the messages that are published on some topics from now on, and ends with an error. It calls
// began, unless that is nil, once none can be missed. Nothing is kept for a reader that is away or slow.
func (c *Client) Stream(ctx context.Context, topics []string, began func()) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		resp, err := c.do(ctx, http.MethodGet, "/v1/stream?topics="+url.QueryEscape(strings.Join(topics, ",")), nil)
		if err != nil {
			yield(Message{}, err)
			return
		}
		defer resp.Body.Close()
		if began != nil {
			began()
		}
		for lines := bufio.NewReader(resp.Body); err == nil; {
			var line []byte
			if line, err = lines.ReadBytes('\n'); err == nil && bytes.HasPrefix(line, []byte("data:")) {
				var m Message
				if err = json.Unmarshal(line[len("data:"):], &m); err == nil && !yield(m, nil) {
					return
				}
			}
		}
		yield(Message{}, errors.Join(errStreamEnded, ctx.Err()))
	}
}

var errStreamEnded = errors.New("the stream has ended: weir has stopped, or this reader fell too far behind")
