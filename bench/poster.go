package main

import (
	"context"
	"fmt"
	"math"
	"net"
	"net/http"

	"github.com/valyala/fasthttp"
)

// A poster is a lean HTTP client for one server. net/http's would take much of the cores that it shares with that server.
type poster struct {
	client        *fasthttp.HostClient
	authorization string
}

// newPoster keeps its connections until ctx ends, which also cuts short any call under way.
func newPoster(ctx context.Context, addr, authorization string) poster {
	return poster{authorization: authorization, client: &fasthttp.HostClient{
		Addr:                      addr,
		MaxConns:                  math.MaxInt, // Callers keep to their own bounds.
		MaxIdemponentCallAttempts: 1,           // A second attempt would hide a failure.
		ReadTimeout:               stallTimeout,
		Dial:                      func(addr string) (net.Conn, error) { return dialUntil(ctx, addr) },
	}}
}

// dialUntil opens a connection that is closed when ctx ends.
func dialUntil(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

// A call is a POST of JSON, or a GET if it has no body.
type call struct {
	path string
	body []byte
	key  string                   // An idempotency key, if it is not empty.
	read func(reply []byte) error // Gets the body of a 2xx, if it is not nil. It must not keep it.
}

func (p poster) do(c call) error {
	req, resp := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
	defer fasthttp.ReleaseRequest(req)
	defer fasthttp.ReleaseResponse(resp)

	req.SetRequestURI(c.path)
	req.Header.SetHost(p.client.Addr)
	if c.body != nil {
		req.Header.SetMethod(http.MethodPost)
		req.Header.SetContentType(jsonType)
		req.SetBodyRaw(c.body)
	}
	if p.authorization != "" {
		req.Header.Set("Authorization", p.authorization)
	}
	if c.key != "" {
		req.Header.Set("Idempotency-Key", c.key)
	}
	if err := p.client.Do(req, resp); err != nil {
		return fmt.Errorf("%s: %w", c.path, err)
	}
	if status := resp.StatusCode(); status/100 != 2 {
		return fmt.Errorf("%s: %w: %s", c.path, statusError(status), resp.Body())
	}
	if c.read == nil {
		return nil
	}
	return c.read(resp.Body())
}
