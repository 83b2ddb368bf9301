// Package client calls weir's API. It needs only the standard library.
//
//   - Messages: [Client.Publish], and [Subscribe] or [Pop].
//   - Jobs and services: [Client.Enqueue], [Client.Send] and [Call], served by a [Worker].
//   - With a SQL database, the packages outbox and inbox beneath this one make an effect happen once.
//
// Those retry what is safe to retry. Each of the other methods makes one call, and a refusal is an [*Error].
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

// A Client calls a node. It is safe for concurrent use, and a program needs only one.
type Client struct {
	token   string
	nodes   []node
	current atomic.Int32 // the node that gets the calls, until one fails
	batches batcher
}

// New returns a client for the API at an address: host:port, a URL, or unix:/path. With several, between commas, it
// keeps to one until that fails and then goes to the next.
func New(address, token string) *Client {
	c := &Client{token: token}
	for one := range strings.SplitSeq(address, ",") {
		c.nodes = append(c.nodes, newNode(strings.TrimSpace(one)))
	}
	return c
}

// Close waits for the messages that are being sent, and closes the connections that are idle.
func (c *Client) Close() {
	c.batches.wait()
	for _, n := range c.nodes {
		n.http.CloseIdleConnections()
	}
}

// Status returns a snapshot of the node.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, http.MethodGet, "/v1/status", nil)
}

// Purge drops cached responses. When it returns, the node serves none whose fetch began before it.
func (c *Client) Purge(ctx context.Context, purge Purge) (Purged, error) {
	return call[Purged](ctx, c, http.MethodPost, "/v1/purge", purge)
}

// Reload makes the node read its configuration again. A bad file changes nothing, and gives an [*Error]
// that lists its faults.
func (c *Client) Reload(ctx context.Context) (Reloaded, error) {
	return call[Reloaded](ctx, c, http.MethodPost, "/v1/reload", nil)
}

func call[Reply any](ctx context.Context, c *Client, method, path string, body any) (reply Reply, err error) {
	resp, err := c.do(ctx, method, path, body)
	if err != nil {
		return reply, err
	}
	defer resp.Body.Close()
	var text bytes.Buffer
	text.Grow(int(min(max(resp.ContentLength, 0), maxReply)) + bytes.MinRead)
	if _, err = text.ReadFrom(io.LimitReader(resp.Body, maxReply)); err == nil {
		err = json.Unmarshal(text.Bytes(), &reply)
	}
	if err != nil {
		return reply, fmt.Errorf("%s did not answer as weir's API does: %w", origin(resp), err)
	}
	return reply, nil
}

const maxReply = 64 << 20

// do returns a response only if it is a success. It tries another node only if the request has not left.
func (c *Client) do(ctx context.Context, method, path string, body any) (resp *http.Response, err error) {
	text, ready := body.(encoded)
	stream, streams := body.(streamed)
	if !ready && !streams && body != nil {
		if text, err = encode(body); err != nil {
			return nil, err
		}
	}
	first := int(c.current.Load())
	for i := range c.nodes {
		at := (first + i) % len(c.nodes)
		var content io.Reader = bytes.NewReader(text)
		if streams {
			content = stream
		}
		resp, err = c.nodes[at].do(ctx, method, path, c.token, content)
		if isPassing(err) && !isCallersEnd(ctx) {
			c.current.CompareAndSwap(int32(at), int32((at+1)%len(c.nodes)))
		}
		if !isUnsent(err) {
			break
		}
	}
	return resp, err
}
