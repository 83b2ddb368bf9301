package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/storetest"
	"github.com/weirproxy/weir/weirtest"
)

const patience = 30 * time.Second

var quiet = client.WithLogger(slog.New(slog.DiscardHandler))

// start runs a weir with the group g, on the topic t, and the queue q. Both have these keys.
func start(t *testing.T, keys string) (*weirtest.Server, *client.Client) {
	t.Helper()
	t.Parallel()
	weir := weirtest.Start(t, fmt.Sprintf("groups: {g: {topics: [t], %s}}\nqueues: {q: {%[1]s}}", keys))
	return weir, weir.Client
}

// background runs a consumer until the test ends, or until stop is called, which waits for it.
func background(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
}

func subscribe[T any](t *testing.T, c *client.Client, handler client.Handler[T], options ...client.ConsumerOption) (stop func()) {
	return background(t, func(ctx context.Context) error {
		return client.Subscribe(ctx, c, "g", handler, append(options, quiet)...)
	})
}

func publish(t *testing.T, c *client.Client, bodies ...any) {
	t.Helper()
	for _, body := range bodies {
		_, err := c.Publish(t.Context(), "t", body)
		must(t, err)
	}
}

// publishNumbers publishes those from 0 to n-1 in one batch.
func publishNumbers(t *testing.T, c *client.Client, n int) {
	t.Helper()
	batch := make([]client.Publication, n)
	for i := range batch {
		batch[i] = client.Publication{Topic: "t", Body: fmt.Append(nil, i)}
	}
	_, err := c.PublishBatch(t.Context(), batch...)
	must(t, err)
}

func group(t *testing.T, c *client.Client) client.Group {
	t.Helper()
	g, err := c.Group(t.Context(), "g")
	must(t, err)
	return g
}

func awaitGroup(t *testing.T, c *client.Client, backlog, dead int) {
	t.Helper()
	storetest.Eventually(t, func() error {
		if g := group(t, c); g.Backlog != backlog || g.Dead != dead {
			return fmt.Errorf("the group is %+v", g.GroupState)
		}
		return nil
	})
}

// intercepted returns a client whose calls go to a function, which may pass them on to weir and have its reply.
func intercepted(t *testing.T, weir *weirtest.Server, meet func(path string, pass func())) *client.Client {
	t.Helper()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		status, reply := http.StatusBadGateway, []byte(nil)
		meet(r.URL.Path, func() {
			req, _ := http.NewRequestWithContext(r.Context(), r.Method, "http://"+weir.API+r.RequestURI, bytes.NewReader(body))
			req.Header = r.Header
			if resp, err := http.DefaultClient.Do(req); err == nil {
				defer resp.Body.Close()
				status = resp.StatusCode
				reply, _ = io.ReadAll(resp.Body)
			}
		})
		w.WriteHeader(status)
		_, _ = w.Write(reply)
	}))
	t.Cleanup(proxy.Close)
	return client.New(proxy.URL, weir.Token)
}

// hangUp ends an intercepted call with no reply.
func hangUp() { panic(http.ErrAbortHandler) }

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		t.Fatal("nothing has come")
	}
	return value
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refusal.Status
	}
	return 0
}
