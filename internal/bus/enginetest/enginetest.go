// Package enginetest holds the one suite that each [bus.Engine] must pass.
package enginetest

import (
	"bytes"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/message"
)

// Run runs the suite. Each call of fresh prepares an empty state, and returns how to open an engine on it: again and
// again, after a Close. The tests run in parallel, each on a state of its own.
func Run(t *testing.T, fresh func(*testing.T) bus.Opener) {
	for name, test := range map[string]func(*Rig){
		"each matching group gets one copy":           routing,
		"a message To a group is for it alone":        addressing,
		"order holds across overlapping audiences":    order,
		"a new group gets only later messages":        newGroup,
		"changed topics keep the backlog":             changedTopics,
		"a deleted group begins again empty":          deletion,
		"only the unacked come back, in order":        redelivery,
		"the backlog is what is not acked":            backlog,
		"idempotency keys outlive their messages":     idempotencyKeys,
		"every field survives":                        fields,
		"the largest messages survive":                largeMessages,
		"a reader catches up while publishing lasts":  catchingUp,
		"an arrival is signalled to one who has none": arrivals,
		"random operations":                           func(r *Rig) { r.Wander(1, r.Reopen) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(NewRig(t, fresh(t)))
		})
	}
}

func routing(r *Rig) {
	r.Declare("exact", "order.paid")
	r.Declare("word", "order.*")
	r.Declare("rest", "order.>")
	r.Declare("twice.Over_1-", "order.paid", "*.paid")
	r.Declare("none")
	r.send("order:1", "order.paid:2", "order.paid.eu:3", "Order.paid:4", "nobody:5")
	r.send("order.sent:6")
	r.Ack("exact", r.ExpectOnly("exact", "order.paid:2")...)
	r.ExpectOnly("word", "order.paid:2", "order.sent:6")
	r.ExpectOnly("rest", "order.paid:2", "order.paid.eu:3", "order.sent:6")
	r.ExpectOnly("twice.Over_1-", "order.paid:2", "Order.paid:4")
	r.ExpectOnly("none")
}

func addressing(r *Rig) {
	r.Declare("all", ">")
	r.Declare("mail", "user")
	r.send("user:1@mail", "order:2@mail", "user:3@gone", "user:4")
	some := newMessage("order:5")
	some.For = []string{"mail", "gone"}
	r.Publish(some)
	r.Declare("gone", ">")
	r.ExpectOnly("mail", "user:1@mail", "order:2@mail", "user:4", "order:5")
	r.ExpectOnly("all", "user:4")
	r.ExpectOnly("gone")
}

func order(r *Rig) {
	r.Declare("ab", "a", "b")
	r.Declare("bc", "b", "c")
	r.Declare("c", "c")
	r.send("a:1", "c:2", "a:3", "b:4", "a:5", "c:6", "b:7", "x:8@ab", "b:9", "c:10")
	for range 2 {
		r.ExpectOnly("ab", "a:1", "a:3", "b:4", "a:5", "b:7", "x:8@ab", "b:9")
		r.ExpectOnly("bc", "c:2", "b:4", "c:6", "b:7", "b:9", "c:10")
		r.ExpectOnly("c", "c:2", "c:6", "c:10")
		r.Reopen()
	}
}

func newGroup(r *Rig) {
	r.Declare("old", "a")
	r.send("a:1")
	r.Declare("new", "a")
	r.send("a:2")
	r.Reopen()
	r.ExpectOnly("old", "a:1", "a:2")
	r.ExpectOnly("new", "a:2")
}

func changedTopics(r *Rig) {
	r.Declare("other", ">")
	r.Declare("g", "a")
	r.send("a:1", "b:2")
	r.Declare("g", "b")
	r.send("a:3", "b:4")
	r.Declare("g")
	r.send("a:5", "b:6")
	r.ExpectOnly("g", "a:1", "b:4")

	delete(r.groups, "g") // so that its next topics are the first after the restart
	r.Reopen()
	r.Declare("g", "c")
	r.send("a:7", "b:8", "c:9")
	r.ExpectOnly("g", "a:1", "b:4", "c:9")
}

func deletion(r *Rig) {
	r.Delete("unknown")
	for _, name := range []string{"again", "gone", "kept"} {
		r.Declare(name, "a")
	}
	r.send("a:1", "a:2")
	r.Ack("again", r.Expect("again", "a:1")...)
	r.Delete("again")
	r.Delete("gone")
	r.send("a:3")
	r.Declare("again", "a")
	r.expectBacklog("again", 0, 0)
	r.send("a:4")
	r.ExpectOnly("again", "a:4")

	r.Reopen()
	r.Declare("gone", "a")
	r.ExpectOnly("gone")
	r.ExpectOnly("again", "a:4")
	r.ExpectOnly("kept", "a:1", "a:2", "a:3", "a:4")
}

func redelivery(r *Rig) {
	r.Declare("g", "a")
	r.Declare("idle", "a")
	r.send("a:1", "a:2", "a:3")
	r.send("a:4")
	r.send("a:5", "a:6")
	got := r.Expect("g", "a:1", "a:2", "a:3", "a:4", "a:5", "a:6")
	r.send("a:7")
	r.Ack("g", got[3], got[1])
	r.Sync()
	r.Reopen()
	r.Reopen() // with nothing fetched in between

	got = r.Expect("g", "a:1", "a:3", "a:5", "a:6", "a:7")
	r.Ack("g", got[0], got[4]) // which Close saves
	r.Reopen()
	r.ExpectOnly("g", "a:3", "a:5", "a:6")
	r.ExpectOnly("idle", "a:1", "a:2", "a:3", "a:4", "a:5", "a:6", "a:7")
}

func backlog(r *Rig) {
	r.Declare("g", "a")
	r.Declare("other", "a", "b")
	ids := r.Fill("a", 10, 5000)
	r.Fill("b", 1, 5000)
	r.expectBacklog("g", 10, 50_000)
	got := r.Expect("g", ids...)
	r.expectBacklog("g", 10, 50_000)
	r.Ack("g", got[2:6]...)
	r.expectBacklog("g", 6, 30_000)

	r.Reopen()
	r.expectBacklog("g", 6, 30_000)
	r.Ack("g", r.Expect("g", slices.Delete(ids, 2, 6)...)...)
	r.expectBacklog("g", 0, 0)
	r.expectBacklog("other", 11, 55_000)
}

func idempotencyKeys(r *Rig) {
	r.Declare("g", "acked", "waiting")
	var keyed []*message.Message
	for _, topic := range []string{"acked", "waiting", "unwanted"} {
		keyed = append(keyed, r.MakeKeyed(topic, 10))
	}
	r.Ack("g", r.Expect("g", r.Publish(keyed...)[0])...)
	for range 2 {
		r.ExpectKeys(keyed...)
		r.Reopen()
	}
	r.ExpectKeys(keyed...)
	r.ExpectOnly("g", keyed[1].ID)
}

func fields(r *Rig) {
	r.Declare("g", ">")
	full := r.MakeKeyed("a.b", 0)
	full.Key = "ключ 1"
	full.Due = full.Published.Add(time.Hour + time.Microsecond)
	full.Body = message.BodyOf([]byte(` {"n": 9007199254740993} `))
	for _, name := range []string{"Nats-Msg-Id", "Nats-Rollup", "x-death", "CC", "X-Twice", "x-twice", "X-Twice"} { // all data, to any broker
		full.Header = append(full.Header, exchange.Field{Name: name, Value: "é " + name}, exchange.Field{Name: "Empty"})
	}
	retried := *full // with the same id
	retried.To = "g"
	retried.Attempts = 3
	retried.Error = "it said\n\x00no"
	retried.At = full.Due.Add(time.Minute)
	sent := []*message.Message{full, &retried, r.Make("binary", 300), r.Make("empty", 0)}
	ids := r.Publish(sent...)
	for range 2 {
		for i, d := range r.Expect("g", ids...) {
			if got, want := plain(*d.Message), plain(*sent[i]); !reflect.DeepEqual(got, want) {
				r.t.Errorf("got  %+v\nwant %+v", got, want)
			}
		}
		r.Reopen()
	}
}

// plain leaves out the differences that mean nothing.
func plain(m message.Message) message.Message {
	m.Published = m.Published.UTC()
	m.Due = m.Due.UTC()
	m.At = m.At.UTC()
	m.Data = append([]byte{}, m.Data...)
	m.Header = append(exchange.Header{}, m.Header...)
	return m
}

func largeMessages(r *Rig) {
	r.Declare("g", "a")
	var sent []*message.Message
	for range 9 {
		sent = append(sent, r.Make("a", 1), r.Make("a", int(config.MaxMessage)))
	}
	ids := r.Publish(sent...)
	for range 2 {
		for i, d := range r.Expect("g", ids...) {
			if !bytes.Equal(d.Data, sent[i].Data) {
				r.t.Errorf("the body of %s has changed", d.ID)
			}
		}
		r.Reopen()
	}
}

func catchingUp(r *Rig) {
	const head, commits = 40, 100 // the head start is more than an engine would keep in memory
	r.Declare("slow", "a", "b")
	r.Declare("other", "b", "c")
	var batches [commits][]*message.Message
	var ids []string
	for i := range batches {
		size := 100
		if i < head {
			size = 50_000
		}
		batches[i] = []*message.Message{r.Make("a", size), r.Make("b", size), r.Make("c", 10)}
		ids = append(ids, batches[i][0].ID, batches[i][1].ID)
	}
	r.Publish(slices.Concat(batches[:head]...)...)
	var publisher sync.WaitGroup
	defer publisher.Wait()
	publisher.Go(func() {
		for _, batch := range batches[head:] {
			if err := r.Engine.Publish(batch); err != nil {
				r.t.Error(err)
			}
		}
	})
	for _, id := range ids {
		r.Ack("slow", r.Expect("slow", id)...)
	}
	publisher.Wait()
	r.ExpectOnly("slow")
	r.expectBacklog("slow", 0, 0)
}

func arrivals(r *Rig) {
	queue := r.Declare("g", "a")
	for _, id := range []string{"a:1", "b:2@g", "a:3"} {
		select {
		case <-queue.Arrivals(): // for an earlier one
		default:
		}
		if none, err := queue.Fetch(); len(none) > 0 || err != nil {
			r.t.Fatal(none, err)
		}
		r.send(id)
		select {
		case <-queue.Arrivals():
		case <-time.After(patience):
			r.t.Fatal("no signal for", id)
		}
		r.Expect("g", id)
	}
}
