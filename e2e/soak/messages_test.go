package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"

	"github.com/weirproxy/weir/client"
)

func (s *soak) messages() []activity {
	return []activity{
		{name: "publishes", rate: 10, do: s.publish},
		{name: "publishes with idempotency keys", rate: 5, do: s.publishTwice},
		{name: "publishes by a route", rate: 2, do: s.post("/signups", http.StatusCreated, "pulled", "pushed")},
		{name: "batches of messages", rate: 1, do: s.publishBatch},
		{name: "queued writes", rate: 3, do: s.post("/work/orders", http.StatusAccepted, "orders")},
		{name: "jobs", rate: 3, do: s.job},
		{name: "listeners", rate: 0.5, do: s.listen},
		{name: "dead letters", rate: 1, serial: true, do: s.bury},
	}
}

// consume pulls until the test ends. Of the messages that fail, half become dead letters.
func (s *soak) consume() {
	ctx, worker := s.t.Context(), client.NewWorker(s.weir.api)
	client.Handle(worker, "tasks", func(_ context.Context, task client.Task[note]) (note, error) {
		return task.Payload, s.ledger.work("tasks", task.Payload)
	})
	handle := func(_ context.Context, d client.Delivery[note]) error {
		err := s.ledger.work("pulled", d.Body)
		if err != nil && d.Body.N%20 == 1 {
			return client.Reject(err)
		}
		return err
	}
	var consumers sync.WaitGroup
	for _, run := range []func() error{
		func() error { return worker.Run(ctx) },
		func() error { return client.Subscribe(ctx, s.weir.api, "pulled", handle) },
	} {
		consumers.Go(func() {
			if err := run(); err != nil {
				s.t.Error(err)
			}
		})
	}
	s.t.Cleanup(consumers.Wait)
}

// publish gives some messages a key for their order, and some a delay.
func (s *soak) publish(ctx context.Context, n int) error {
	var options []client.MessageOption
	switch n % 7 {
	case 0:
		options = append(options, client.WithKey(strconv.Itoa(n/21)))
	case 1:
		options = append(options, client.WithDelay(s.cycle/10))
	}
	body := newNote("plain", n)
	_, err := s.weir.api.Publish(ctx, "soak.plain", body, options...)
	if err == nil {
		s.ledger.confirm(body, "pulled", "pushed")
	}
	return err
}

func (s *soak) publishTwice(ctx context.Context, n int) error {
	body, key := newNote("keyed", n), client.WithIdempotencyKey(strconv.Itoa(n))
	first, err := s.weir.api.Publish(ctx, "soak.keyed", body, key)
	if err != nil {
		return err
	}
	s.ledger.confirm(body, "pulled", "pushed")
	second, err := s.weir.api.Publish(ctx, "soak.keyed", body, key)
	return errors.Join(err, equal("the repeat", second, client.Published{ID: first.ID, Duplicate: true}))
}

// publishBatch writes enough keys and delayed bytes that the store's files fill and go within a window. With less,
// a first file takes the whole run to fill, which looks like a leak.
func (s *soak) publishBatch(ctx context.Context, n int) error {
	batch := []client.Publication{{Topic: "bulk", BodyBase64: make([]byte, 50<<10), Delay: "1500ms"}}
	for i := range 500 {
		batch = append(batch, client.Publication{Topic: "bulk", Body: []byte("1"), IdempotencyKey: fmt.Sprint(n, ".", i)})
	}
	published, err := s.weir.api.PublishBatch(ctx, batch...)
	for _, p := range published.Results {
		err = errors.Join(err, p.Err(), equal("being a duplicate", p.Duplicate, false))
	}
	return errors.Join(err, equal("the count", len(published.Results), len(batch)))
}

// post sends a note to a route that stores it, whatever the backend's health.
func (s *soak) post(path string, status int, consumers ...string) func(context.Context, int) error {
	return func(ctx context.Context, n int) error {
		body := newNote(path, n)
		text, _ := json.Marshal(body)
		r, err := s.clients.send(ctx, n, call{path: path, body: string(text), header: http.Header{"Idempotency-Key": {strconv.Itoa(n)}}})
		if err != nil {
			return errors.New(err.Error()) // no fault excuses it
		}
		s.ledger.confirm(body, consumers...)
		return equal("the status", r.status, status)
	}
}

func (s *soak) job(ctx context.Context, n int) error {
	body := newNote("job", n)
	result, err := client.Call[note](ctx, s.weir.api, "tasks", body)
	s.ledger.confirm(body, "tasks")
	return errors.Join(err, equal("the result", result, body))
}

// listen hears its own message on a new topic, and leaves.
func (s *soak) listen(ctx context.Context, n int) error {
	topic := "live." + strconv.Itoa(n)
	var sent client.Published
	var refused error
	for m, err := range s.weir.api.Stream(ctx, []string{topic}, func() { sent, refused = s.weir.api.Publish(ctx, topic, n) }) {
		return errors.Join(err, refused, equal("the id", m.ID, sent.ID))
	}
	return errors.New("the stream has ended without an error")
}

// bury replays the dead letters that are owed, and discards the others.
func (s *soak) bury(ctx context.Context, _ int) error {
	_, replaying := s.weir.api.Replay(ctx, "pulled", client.Selection{})
	_, discarding := s.weir.api.Discard(ctx, "doomed", client.Selection{})
	return errors.Join(replaying, discarding)
}
