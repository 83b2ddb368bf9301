package enginetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/stream"
	"github.com/weirproxy/weir/internal/topic"
)

// patience is for a loaded machine. No test that passes waits it out.
const patience = 30 * time.Second

// A Rig uses an engine as the bus does, and fails its test on any error.
type Rig struct {
	// Dir is the node's own folder, which Reopen opens.
	Dir    string
	Store  *stream.Engine
	Keys   *dedupe.Table
	Engine bus.Engine

	t      *testing.T
	open   bus.Opener
	groups map[string]*group
	made   int
}

type group struct {
	bus.Queue
	topics topic.Patterns
	ahead  []bus.Delivery // fetched, and not yet looked at
}

// NewRig starts an engine, which lasts until the test ends.
func NewRig(t *testing.T, open bus.Opener) *Rig {
	r := &Rig{Dir: t.TempDir(), t: t, open: open, groups: map[string]*group{}}
	t.Cleanup(r.Close)
	r.Reopen()
	return r
}

func (r *Rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// Close stops the engine, if it runs.
func (r *Rig) Close() {
	if r.Engine != nil {
		r.Engine.Close()
	}
	if r.Store != nil {
		r.Store.Close()
	}
	r.Engine, r.Store = nil, nil
}

// Reopen restarts the engine, and declares the groups again in another order.
func (r *Rig) Reopen() {
	r.t.Helper()
	r.Close()
	var err error
	r.Store, err = stream.Start(r.Dir)
	r.must(err)
	r.Keys, err = dedupe.Open(r.Store, "keys", time.Hour)
	r.must(err)
	r.Engine, err = r.open(r.Store, r.Keys)
	r.must(err)
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(r.groups))) {
		topics := r.groups[name].topics
		delete(r.groups, name)
		r.Declare(name, topics...)
	}
}

// Declare makes a group or changes its topics. Like the bus, it keeps to the first queue that it is given.
func (r *Rig) Declare(name string, topics ...topic.Pattern) bus.Queue {
	r.t.Helper()
	queue, err := r.Engine.Declare(name, topics)
	r.must(err)
	if r.groups[name] == nil {
		r.groups[name] = &group{Queue: queue}
	}
	r.groups[name].topics = topics
	return r.groups[name].Queue
}

// Delete drops a group.
func (r *Rig) Delete(name string) {
	r.t.Helper()
	r.must(r.Engine.Delete(name))
	delete(r.groups, name)
}

// newMessage returns a message whose id is its topic, a colon and anything. A final "@group" makes it To that group.
func newMessage(id string) *message.Message {
	now := time.Now().Truncate(time.Microsecond)
	m := &message.Message{ID: id, Body: message.BodyOf([]byte(id)), Published: now, Due: now}
	m.Topic, _, _ = strings.Cut(id, ":")
	_, m.To, _ = strings.Cut(id, "@")
	return m
}

// Make returns a message with a new id, and a body that no store can compress.
func (r *Rig) Make(topic string, size int) *message.Message {
	r.made++
	m := newMessage(fmt.Sprint(topic, ":", r.made))
	m.Data = make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(r.made), byte(r.made >> 8)}).Read(m.Data) // it never fails
	return m
}

// MakeKeyed is Make with an idempotency key.
func (r *Rig) MakeKeyed(topic string, size int) *message.Message {
	m := r.Make(topic, size)
	m.Once = dedupe.NewKey(dedupe.HashOf(m.ID), m.Published, false)
	return m
}

// Publish commits messages together, and returns their ids.
func (r *Rig) Publish(messages ...*message.Message) []string {
	r.t.Helper()
	r.must(r.Engine.Publish(messages))
	return idsOf(messages)
}

// Fill commits n messages of a size together, and returns their ids.
func (r *Rig) Fill(topic string, n, size int) []string {
	r.t.Helper()
	messages := make([]*message.Message, n)
	for i := range messages {
		messages[i] = r.Make(topic, size)
	}
	return r.Publish(messages...)
}

// send commits the messages with these ids together.
func (r *Rig) send(ids ...string) {
	r.t.Helper()
	var messages []*message.Message
	for _, id := range ids {
		messages = append(messages, newMessage(id))
	}
	r.Publish(messages...)
}

// Expect returns a group's next messages, which must have these ids. It looks again only when Arrivals says so.
func (r *Rig) Expect(name string, ids ...string) (deliveries []bus.Delivery) {
	r.t.Helper()
	g := r.groups[name]
	for i, id := range ids {
		for len(g.ahead) == 0 {
			var err error
			g.ahead, err = g.Fetch()
			r.must(err)
			if len(g.ahead) > 0 {
				break
			}
			select {
			case <-g.Arrivals():
			case <-time.After(patience):
				r.t.Fatalf("%s has got %d of %d messages, and waits for %s", name, i, len(ids), id)
			}
		}
		if got := g.ahead[0].ID; got != id {
			r.t.Fatalf("%s has got %s in place of %s, after %d of %d messages", name, got, id, i, len(ids))
		}
		deliveries = append(deliveries, g.ahead[0])
		g.ahead = g.ahead[1:]
	}
	return deliveries
}

// ExpectOnly is Expect for all that a group has left. It needs no wait to know that, since it sends a last message.
func (r *Rig) ExpectOnly(name string, ids ...string) []bus.Delivery {
	r.t.Helper()
	last := r.Make("last", 0)
	last.To = name
	deliveries := r.Expect(name, slices.Concat(ids, r.Publish(last))...)
	r.Ack(name, deliveries[len(ids)])
	return deliveries[:len(ids)]
}

// ExpectKeys checks that the messages' idempotency keys are remembered.
func (r *Rig) ExpectKeys(messages ...*message.Message) {
	r.t.Helper()
	for _, m := range messages {
		if key, found := r.Keys.Find(m.Once.Hash, time.Now()); !found || key != m.Once {
			r.t.Errorf("the key of %s is forgotten", m.ID)
		}
	}
}

// Ack acks deliveries in one call.
func (r *Rig) Ack(name string, deliveries ...bus.Delivery) {
	var tags []uint64
	for _, d := range deliveries {
		tags = append(tags, d.Tag)
	}
	r.groups[name].Ack(tags...)
}

// Sync stores all acks so far.
func (r *Rig) Sync() {
	r.t.Helper()
	for _, g := range r.groups {
		r.must(g.Sync())
	}
}

// Await returns when check finds no fault.
func (r *Rig) Await(check func() error) {
	r.t.Helper()
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Since(start) > patience {
			r.t.Fatal(err)
		}
	}
}

// expectBacklog allows each message some bytes beside its body.
func (r *Rig) expectBacklog(name string, count, bodies int) {
	r.t.Helper()
	r.Await(func() error {
		if n, bytes := r.groups[name].Backlog(); n != count || int(bytes) < bodies || int(bytes) > bodies+count*256 {
			return fmt.Errorf("%s has a backlog of %d in %d bytes; want %d with %d bytes of bodies", name, n, bytes, count, bodies)
		}
		return nil
	})
}
