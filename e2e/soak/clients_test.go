package soak

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// clients take turns by protocol.
type clients [3]struct {
	base      string
	transport *http.Transport
}

func newClients(t *testing.T, w *weir) *clients {
	var c clients
	for i, base := range []string{"http://" + w.Plain, "https://" + w.Secure, "https://" + w.Secure} {
		c[i].base = base
		c[i].transport = &http.Transport{
			TLSClientConfig:     &tls.Config{RootCAs: w.roots, ClientSessionCache: tls.NewLRUClientSessionCache(1)},
			ForceAttemptHTTP2:   i == 2,
			DisableCompression:  true,
			MaxIdleConnsPerHost: 8,
		}
		t.Cleanup(c[i].transport.CloseIdleConnections)
	}
	return &c
}

// A call is a GET, or with a body a POST.
type call struct {
	path   string
	header http.Header
	body   string
	only   int // how much of the reply is read before hanging up; 0 for all
}

type reply struct {
	status int
	header http.Header
	body   string
}

// send makes the nth call of an activity. Every 50th closes its connection.
func (c *clients) send(ctx context.Context, n int, q call) (reply, error) {
	via, method := c[n%len(c)], http.MethodGet
	if q.body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, via.base+q.path, strings.NewReader(q.body))
	if err != nil {
		return reply{}, err
	}
	if req.Close = n%50 == 49; q.header != nil {
		req.Header = q.header
	}
	resp, err := via.transport.RoundTrip(req)
	if err != nil {
		return reply{}, errors.Join(errUnavailable, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusInternalServerError {
		return reply{}, fmt.Errorf("%w: %s, %s", errUnavailable, resp.Status, resp.Header.Get("Proxy-Status"))
	}
	var from io.Reader = resp.Body
	if q.only > 0 {
		from = io.LimitReader(from, int64(q.only))
	}
	body, err := io.ReadAll(from)
	if err != nil || strings.HasPrefix(string(body), "cut ") && q.only > 0 {
		return reply{}, errors.Join(errUnavailable, err)
	}
	return reply{resp.StatusCode, resp.Header, string(body)}, equal("being HTTP/2", resp.ProtoMajor == 2, via.transport.ForceAttemptHTTP2)
}

// expect sends a call that must get 200 with a body.
func (c *clients) expect(ctx context.Context, n int, q call, want string) (reply, error) {
	r, err := c.send(ctx, n, q)
	if err != nil {
		return r, err
	}
	return r, errors.Join(equal("the status", r.status, http.StatusOK), equal("the body", r.body, want))
}

// get fetches a path that must give its document.
func (c *clients) get(ctx context.Context, n int, format string, args ...any) (reply, error) {
	path := fmt.Sprintf(format, args...)
	return c.expect(ctx, n, call{path: path}, document(path))
}
