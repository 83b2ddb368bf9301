package client

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// A node is one address of the API, with its connections.
type node struct {
	base string
	http *http.Client
}

func newNode(address string) node {
	dialer := &net.Dialer{Timeout: 3 * time.Second}
	transport := &http.Transport{ // with no proxy from the environment, which would see the token
		DialContext:         dialer.DialContext,
		MaxIdleConnsPerHost: 1024,
		IdleConnTimeout:     time.Minute, // before weir's, so that no request meets a connection as it closes
		DisableCompression:  true,
	}
	if path, ok := strings.CutPrefix(address, "unix:"); ok {
		address = "localhost"
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, "unix", path)
		}
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	return node{strings.TrimSuffix(address, "/"), &http.Client{Transport: transport}}
}

func (n node) do(ctx context.Context, method, path, token string, body io.Reader) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, n.base+path, body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	if _, ok := body.(streamed); ok {
		req.Header.Set("Content-Type", "application/octet-stream")
	}
	resp, err := n.http.Do(req)
	if err != nil || resp.StatusCode/100 == 2 {
		return resp, err
	}
	defer resp.Body.Close()
	problem := &Error{Status: resp.StatusCode, Detail: n.base + " answered " + resp.Status}
	_ = json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(problem) // whatever else answers here may not speak JSON
	return nil, problem
}

func origin(resp *http.Response) string {
	return resp.Request.URL.Scheme + "://" + resp.Request.URL.Host
}
