package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/storetest"
	"github.com/weirproxy/weir/weirtest"
)

func deadLetters(t *testing.T, c *client.Client) map[string]client.DeadLetter {
	t.Helper()
	page, err := c.DeadLetters(t.Context(), "g", "", 100)
	must(t, err)
	byBody := map[string]client.DeadLetter{}
	for _, m := range page.Messages {
		byBody[string(m.Body)+string(m.BodyBase64)] = m
	}
	return byBody
}

func TestNestedBodiesAreDecodedExactlyAndOthersRejected(t *testing.T) {
	_, c := start(t, "")
	type line struct{ SKU uint64 }
	type order struct {
		ID    int64
		Lines []line
		Extra map[string]any
	}
	sent := order{9007199263392129, []line{{math.MaxUint64}}, map[string]any{"n": json.Number("9007199263392129")}}
	publish(t, c, json.RawMessage(`{"ID":"seven"}`), []byte("{} and more"), []byte{}, sent)
	got := make(chan order, 4)
	subscribe(t, c, func(_ context.Context, m client.Delivery[order]) error { got <- m.Body; return nil })
	awaitGroup(t, c, 0, 3)
	if o := receive(t, got); !reflect.DeepEqual(o, sent) || len(got) > 0 {
		t.Errorf("got %+v and %d more", o, len(got))
	}
	if m := deadLetters(t, c)[`{"ID":"seven"}`]; m.Attempts != 1 || !strings.Contains(m.Error, "order.ID of type int64") {
		t.Errorf("the dead letter is %+v", m)
	}
}

func TestBytesArriveAsTheyWerePublished(t *testing.T) {
	_, c := start(t, "")
	for _, body := range []string{"\xff\x00", `{"a": "<b>"}`, "null", ""} {
		publish(t, c, []byte(body))
		m, err := client.Pop[[]byte](t.Context(), c, "g")
		must(t, err)
		if string(m.Body) != body {
			t.Errorf("%q has become %q", body, m.Body)
		}
	}
}

func TestWhatAHandlerReturnsDecidesTheMessagesFate(t *testing.T) {
	_, c := start(t, "retry: {attempts: 2, backoff: 1ms}")
	publish(t, c, "error", "reject", "panic", "exit", "later", "fine")
	subscribe(t, c, func(_ context.Context, m client.Delivery[string]) error {
		switch m.Body {
		case "error":
			return errors.New("no luck")
		case "reject":
			return fmt.Errorf("wrapped: %w", client.Reject(errors.New("no use")))
		case "panic":
			panic("no way")
		case "exit":
			runtime.Goexit()
		case "later":
			return client.RetryAfter(time.Hour, nil)
		}
		return nil
	}, client.WithConcurrency(1))
	awaitGroup(t, c, 1, 4)
	dead := deadLetters(t, c)
	for body, want := range map[string]string{
		`"error"`: "2 no luck", `"reject"`: "1 wrapped: no use", `"panic"`: "2 panic: no way", `"exit"`: "2 the handler has ended its goroutine",
	} {
		if got := fmt.Sprint(dead[body].Attempts, " ", dead[body].Error); got != want {
			t.Errorf("%s: got %q", body, got)
		}
	}
}

func TestOneHandlerGetsABacklogInOrderAndInFewCalls(t *testing.T) {
	weir, direct := start(t, "")
	publishNumbers(t, direct, 1000)
	var calls atomic.Int32
	next := 0
	subscribe(t, intercepted(t, weir, func(_ string, pass func()) { calls.Add(1); pass() }), func(_ context.Context, m client.Delivery[int]) error {
		if m.Body != next {
			t.Errorf("got %d, not %d", m.Body, next)
		}
		next++
		return nil
	}, client.WithConcurrency(1))
	awaitGroup(t, direct, 0, 0)
	if calls.Load() > 300 {
		t.Errorf("it took %d calls", calls.Load())
	}
}

func TestSlowHandlersLeaveTheBacklogToOthers(t *testing.T) {
	_, c := start(t, "")
	publishNumbers(t, c, 100)
	began := make(chan int, 100)
	subscribe(t, c, func(_ context.Context, m client.Delivery[int]) error {
		began <- m.Body
		<-t.Context().Done()
		return nil
	}, client.WithConcurrency(2))
	receive(t, began)
	receive(t, began)
	subscribe(t, c, func(context.Context, client.Delivery[int]) error { return nil })
	awaitGroup(t, c, 2, 0)
}

// stallAt returns a handler that is quick until a message, so that the consumer has pulled ahead when it waits there.
func stallAt(t *testing.T, n int) (handler client.Handler[int], stalled, release chan struct{}) {
	stalled, release = make(chan struct{}), make(chan struct{})
	return func(ctx context.Context, m client.Delivery[int]) error {
		if m.Body == n && m.Attempt == 1 {
			close(stalled)
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		return ctx.Err()
	}, stalled, release
}

func TestLeasesLastForWhatRunsAndForWhatWaits(t *testing.T) {
	weir, direct := start(t, "lease: 2s, retry: {attempts: 1}")
	publishNumbers(t, direct, 300)
	var beats atomic.Int32
	handler, stalled, release := stallAt(t, 200)
	subscribe(t, intercepted(t, weir, func(path string, pass func()) {
		pass()
		if strings.HasSuffix(path, "/extend") {
			beats.Add(1)
		}
	}), handler, client.WithConcurrency(1))
	receive(t, stalled)
	beats.Store(0)
	storetest.Eventually(t, func() error {
		if beats.Load() < 6 { // four make a lease
			return errors.New("too few beats")
		}
		return nil
	})
	if g := group(t, direct); g.InFlight < 2 {
		t.Errorf("only %d are held", g.InFlight)
	}
	close(release)
	awaitGroup(t, direct, 0, 0)
}

func TestAStopFinishesWhatRunsAndGivesBackWhatWaits(t *testing.T) {
	_, c := start(t, "lease: 1h")
	publishNumbers(t, c, 300)
	handler, stalled, release := stallAt(t, 200)
	stop := subscribe(t, c, handler, client.WithConcurrency(1))
	receive(t, stalled)
	stopped := make(chan struct{})
	go func() { stop(); close(stopped) }()
	subscribe(t, c, func(context.Context, client.Delivery[int]) error { return nil })
	awaitGroup(t, c, 1, 0)
	select {
	case <-stopped:
		t.Fatal("it has stopped while a handler runs")
	default:
	}
	close(release)
	receive(t, stopped)
	if g := group(t, c); g.Backlog != 0 {
		t.Errorf("after the stop the group is %+v", g.GroupState)
	}
}

func TestStopsAmidABacklogSpendNoAttempts(t *testing.T) {
	_, c := start(t, "lease: 1h, retry: {attempts: 1}")
	publishNumbers(t, c, 1000)
	for range 3 {
		ctx, stop := context.WithCancel(t.Context())
		var handled atomic.Int32
		must(t, client.Subscribe(ctx, c, "g", func(context.Context, client.Delivery[int]) error {
			if handled.Add(1) == 50 {
				stop()
			}
			return nil
		}, client.WithPrefetch(50)))
		stop()
		if g := group(t, c); g.InFlight+g.Dead > 0 || g.Totals.Acked != g.Totals.Delivered {
			t.Fatalf("the group is %+v", g.GroupState)
		}
	}
}

// untilEnd returns a handler that waits for its context to end, and tells why that did.
func untilEnd() (handler client.Handler[int], began chan struct{}, cause chan error) {
	began, cause = make(chan struct{}), make(chan error, 1)
	return func(ctx context.Context, _ client.Delivery[int]) error {
		select {
		case <-began:
			return nil
		default:
		}
		close(began)
		<-ctx.Done()
		cause <- context.Cause(ctx)
		return ctx.Err()
	}, began, cause
}

func TestAHandlerThatOutlastsItsGraceIsInterrupted(t *testing.T) {
	_, c := start(t, "retry: {attempts: 1}")
	publish(t, c, 1)
	handler, began, cause := untilEnd()
	stop := subscribe(t, c, handler, client.WithGrace(time.Millisecond))
	receive(t, began)
	stop()
	if err := receive(t, cause); !errors.Is(err, client.ErrStopped) || deadLetters(t, c)["1"].Error != err.Error() {
		t.Errorf("the cause is %v, and the dead letters are %+v", err, deadLetters(t, c))
	}
}

func TestALostLeaseEndsTheHandlerAndTheConsumerGoesOn(t *testing.T) {
	for name, keys := range map[string]string{"by a restart": "lease: 1h", "by an outage": "lease: 1s"} {
		t.Run(name, func(t *testing.T) {
			weir, c := start(t, keys)
			publish(t, c, 1)
			handler, began, cause := untilEnd()
			subscribe(t, c, handler)
			receive(t, began)
			weir.Stop()
			if name == "by a restart" {
				must(t, weir.Restart())
			}
			if err := receive(t, cause); !errors.Is(err, client.ErrLeaseLost) {
				t.Errorf("the cause is %v", err)
			}
			must(t, weir.Restart())
			awaitGroup(t, c, 0, 0)
		})
	}
}

func TestAnAckThatFailsIsSentAgain(t *testing.T) {
	weir, direct := start(t, "lease: 1h")
	publish(t, direct, 1)
	var acks atomic.Int32
	subscribe(t, intercepted(t, weir, func(path string, pass func()) {
		if strings.HasSuffix(path, "/ack") && acks.Add(1) < 3 {
			hangUp()
		}
		pass()
	}), func(context.Context, client.Delivery[int]) error { return nil })
	awaitGroup(t, direct, 0, 0)
}

func TestQoS0NeedsNoAcks(t *testing.T) {
	t.Parallel()
	weir := weirtest.Start(t, "groups: {g: {topics: [t], qos: 0}}")
	c := intercepted(t, weir, func(path string, pass func()) {
		pass()
		if !strings.HasSuffix(path, "/pull") {
			t.Errorf("a call of %s", path)
		}
	})
	publish(t, weir.Client, 1, 2)
	m, err := client.Pop[int](t.Context(), c, "g")
	must(t, err)
	must(t, m.Ack(t.Context()))
	got := make(chan int, 1)
	stop := subscribe(t, c, func(_ context.Context, m client.Delivery[int]) error { got <- m.Body; return errors.New("lost") })
	defer stop()
	if n := receive(t, got); n != 2 {
		t.Errorf("got %d", n)
	}
}

func TestAMistakeInTheProgramIsReturned(t *testing.T) {
	weir, c := start(t, "")
	handler := func(context.Context, client.Delivery[int]) error { return nil }
	if err := client.Subscribe(t.Context(), c, "typo", handler); statusOf(err) != http.StatusNotFound {
		t.Errorf("an unknown group gives %v", err)
	}
	if _, err := client.Pop[int](t.Context(), client.New(weir.API, "wrong"), "g"); statusOf(err) != http.StatusUnauthorized {
		t.Errorf("a wrong token gives %v", err)
	}
}

func TestAPoppedMessageIsSettledByItsCaller(t *testing.T) {
	_, c := start(t, "")
	ctx := t.Context()
	pop := func(body, attempt int) *client.Popped[int] {
		t.Helper()
		m, err := client.Pop[int](ctx, c, "g")
		must(t, err)
		if m.Body != body || m.Attempt != attempt {
			t.Fatalf("got %+v", m.Delivery)
		}
		return m
	}
	publish(t, c, "no number", 1)
	first := pop(1, 1)
	must(t, first.Requeue(ctx, 0, nil))
	must(t, pop(1, 2).Extend(ctx, time.Millisecond))
	third := pop(1, 3)
	if err := first.Ack(ctx); !errors.Is(err, client.ErrLeaseLost) {
		t.Errorf("a stale ack gives %v", err)
	}
	must(t, third.Ack(ctx))
	publish(t, c, 2)
	must(t, pop(2, 1).Reject(ctx, errors.New("no use")))
	awaitGroup(t, c, 0, 2)

	brief, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
	defer cancel()
	if _, err := client.Pop[int](brief, c, "g"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an empty group gives %v", err)
	}
}
