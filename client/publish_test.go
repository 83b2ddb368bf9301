package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
)

func TestConcurrentPublishesShareRequestsAndFailAlone(t *testing.T) {
	weir, direct := start(t, "")
	var requests atomic.Int32
	var begun, callers sync.WaitGroup
	c := intercepted(t, weir, func(_ string, pass func()) { requests.Add(1); begun.Wait(); pass() })
	type message struct {
		topic string
		body  any
	}
	bad := map[int]message{
		10: {"not a topic", 1},
		20: {"t", strings.Repeat("x", 1<<20)},
		30: {"t", func() {}},
		40: {"t", json.RawMessage(strings.Repeat("[", 9999) + strings.Repeat("]", 9999))}, // too deep only within a batch
	}
	const n = 500
	var ids sync.Map
	begun.Add(n)
	for i := range n {
		callers.Go(func() {
			m, isBad := bad[i]
			if !isBad {
				m = message{"t", i}
			}
			begun.Done()
			p, err := c.Publish(t.Context(), m.topic, m.body)
			if (err != nil) != isBad || errors.Is(err, client.ErrUnconfirmed) {
				t.Errorf("message %d: %v", i, err)
			}
			ids.Store(p.ID, i)
		})
	}
	callers.Wait()
	if got := requests.Load(); got > n/5 {
		t.Errorf("%d messages took %d requests", n, got)
	}
	awaitGroup(t, direct, n-len(bad), 0)
	subscribe(t, direct, func(_ context.Context, m client.Delivery[int]) error {
		if caller, _ := ids.Load(m.ID); caller != m.Body {
			t.Errorf("the id of message %d went to caller %v", m.Body, caller)
		}
		return nil
	})
	awaitGroup(t, direct, 0, 0)
}

func TestTheLargestMessageIsTaken(t *testing.T) {
	_, c := start(t, "")
	publish(t, c, make([]byte, 1<<20))
	awaitGroup(t, c, 1, 0)
}

func TestAMessageWhoseReplyIsLostIsRepeatedOnlyWithAKey(t *testing.T) {
	weir, direct := start(t, "")
	var lose atomic.Bool
	c := intercepted(t, weir, func(_ string, pass func()) {
		pass()
		if lose.Swap(false) {
			hangUp()
		}
	})
	lose.Store(true)
	if _, err := c.Publish(t.Context(), "t", 1); !errors.Is(err, client.ErrUnconfirmed) {
		t.Errorf("without a key: %v", err)
	}
	lose.Store(true)
	if p, err := c.Publish(t.Context(), "t", 2, client.WithRetries()); err != nil || !p.Duplicate {
		t.Errorf("with a key: %+v, %v", p, err)
	}
	if g := group(t, direct); g.Backlog != 2 {
		t.Errorf("two messages have become %d", g.Backlog)
	}
}

func TestACallerWhoLeavesEndsNoOthersPublish(t *testing.T) {
	weir, direct := start(t, "")
	arrived, release := make(chan struct{}, 3), make(chan struct{})
	c := intercepted(t, weir, func(_ string, pass func()) { arrived <- struct{}{}; <-release; pass() })
	ctx, leave := context.WithCancel(t.Context())
	first, second := make(chan error), make(chan error)
	go func() { _, err := c.Publish(ctx, "t", 1); first <- err }()
	receive(t, arrived)
	go func() { _, err := c.Publish(t.Context(), "t", 2); second <- err }()
	leave()
	if err := receive(t, first); !errors.Is(err, context.Canceled) || !errors.Is(err, client.ErrUnconfirmed) {
		t.Errorf("the one who left got %v", err)
	}
	close(release)
	must(t, receive(t, second))
	awaitGroup(t, direct, 2, 0)
}

func TestPublishWaitsForWeirToComeBack(t *testing.T) {
	weir, c := start(t, "")
	weir.Stop()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := c.Publish(ctx, "t", 1); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	c.Close()
	published := make(chan error)
	go func() { _, err := c.Publish(t.Context(), "t", 2); published <- err }()
	must(t, weir.Restart())
	must(t, receive(t, published))
	awaitGroup(t, c, 1, 0)
}

func TestANodeThatFailsIsLeftForTheNext(t *testing.T) {
	weir, _ := start(t, "")
	var asked atomic.Int32
	sick := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		asked.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	absent := "unix:" + t.TempDir() + "/none"
	if _, err := client.New(absent+","+weir.API, weir.Token).Status(t.Context()); err != nil {
		t.Errorf("a call that has not left is not passed on: %v", err)
	}
	c := client.New(absent+", "+sick+", "+weir.API, weir.Token)
	for i := range 3 {
		_, err := c.Publish(t.Context(), "t", i, client.WithRetries())
		must(t, err)
	}
	awaitGroup(t, c, 3, 0)
	if asked.Load() != 1 {
		t.Errorf("the sick node was asked %d times", asked.Load())
	}
}

func TestOptionsReachTheMessage(t *testing.T) {
	_, c := start(t, "")
	ctx := t.Context()
	_, err := c.Publish(ctx, "t", "later", client.WithDelay(time.Hour))
	must(t, err)
	first, err := c.Publish(ctx, "t", "now", client.WithKey("k"), client.WithHeader("Trace", "7"), client.WithIdempotencyKey("once"))
	must(t, err)
	if again, err := c.Publish(ctx, "t", "again", client.WithIdempotencyKey("once"), client.WithRetries()); err != nil || again.ID != first.ID {
		t.Errorf("a repeat gives %+v, %v", again, err)
	}
	if _, err := c.Publish(ctx, "t", 1, client.WithIdempotencyKey("\xff")); err == nil {
		t.Error("a key that JSON would change is taken")
	}
	m, err := client.Pop[string](ctx, c, "g")
	must(t, err)
	if m.ID != first.ID || m.Body != "now" || m.Key != "k" || m.Headers["Trace"] != "7" || m.Topic != "t" {
		t.Errorf("got %+v", m.Delivery)
	}
}
