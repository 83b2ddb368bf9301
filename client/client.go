// Package client calls weir's API.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
)

// A Client calls one node. It is safe for concurrent use.
type Client struct {
	base  string
	token string
	http  *http.Client
}

// New returns a client for the API at an address: host:port, a URL, or unix:/path.
func New(address, token string) *Client {
	transport := &http.Transport{} // with no proxy from the environment, which would see the token
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		address = "localhost"
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", path)
		}
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	return &Client{strings.TrimSuffix(address, "/"), token, &http.Client{Transport: transport}}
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
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&reply); err != nil {
		return reply, fmt.Errorf("%s did not answer as weir's API does: %w", c.base, err)
	}
	return reply, nil
}

const maxReply = 64 << 20

// do returns a response only if it is a success.
func (c *Client) do(ctx context.Context, method, path string, body any) (*http.Response, error) {
	var encoded bytes.Buffer
	if body != nil {
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, c.base+path, &encoded)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.http.Do(req)
	if err != nil || resp.StatusCode/100 == 2 {
		return resp, err
	}
	defer resp.Body.Close()
	problem := &Error{Status: resp.StatusCode, Detail: c.base + " answered " + resp.Status}
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(problem) // whatever else answers here may not speak JSON
	return nil, problem
}
