package rabbitmq

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/rabbittest"
)

func vanishing(r *rig) {
	r.Declare("g", "a")
	r.Declare("other", "a")
	p, s := r.plain(), site("weir.g")
	for _, remove := range []func() error{
		func() error { return p.QueueUnbind(s.queue(), "", s.door(), nil) },
		func() error { return p.ExchangeDelete(s.door(), false, false) },
		func() error { return p.ExchangeUnbind(s.sieve(), "a", "weir", false, nil) },
		func() error { return p.ExchangeDelete("weir", false, false) },
		func() error { _, err := p.QueueDelete(s.queue(), false, false, false); return err },
	} {
		r.must(remove())
		ids := r.Fill("a", 3, 1)
		r.Ack("g", r.ExpectOnly("g", ids...)...)
		r.Ack("other", r.ExpectOnly("other", ids...)...)
	}
	p.sendIDs("a")
	r.ExpectOnly("g", "a")
}

func refusedQueue(r *rig) {
	p := r.plain()
	_, err := p.QueueDeclare("weir.classic", true, false, false, false, nil)
	r.must(err)
	r.Declare("classic", "a")
	r.Declare("g", "b")
	if err := r.Engine.Publish([]*message.Message{r.Make("a", 1)}); err == nil || !strings.Contains(err.Error(), "inequivalent arg") {
		r.t.Errorf("a publish for a classic queue: %v", err)
	}
	r.ExpectOnly("g", r.Fill("b", 1, 1)...)
	_, err = p.QueueDelete("weir.classic", false, false, false)
	r.must(err)
	r.Await(func() error { return r.engine().Trouble("classic") })
	r.ExpectOnly("classic", r.Fill("a", 1, 1)...)
}

func leaderless(r *rig) {
	r.Declare("g", "a")
	r.Declare("other", "b")
	waiting := r.Fill("a", 40, 1)
	const order = "ra:%s_server(quorum_queues, {'%s_weir.g', node()})"
	r.broker.Eval(r.t, order, "stop", path.Base(r.url))
	r.Await(func() error {
		if r.engine().Trouble("g") == nil {
			return errors.New("the engine knows of no trouble")
		}
		return nil
	})
	before, _ := r.engine().reading.get()
	r.ExpectOnly("other", r.Fill("b", 40, 1)...)
	r.broker.Eval(r.t, order, "restart", path.Base(r.url))
	r.Await(func() error { return r.engine().Trouble("g") })
	r.ExpectOnly("g", waiting...)
	if before.conn.IsClosed() {
		r.t.Error("the other group has lost its connection again")
	}
}

func manyHeld(r *rig) {
	q := r.Declare("g", "a")
	held := r.Expect("g", r.Fill("a", 3000, 10)...)
	r.Ack("g", r.Expect("g", r.Fill("a", 1, 10)...)...)
	r.Ack("g", held...)
	r.Reopen()
	r.ExpectOnly("g")
	r.awaitBacklog(q, 0)
}

func fewLarge(r *rig) {
	q := r.Declare("g", "a").(*queue)
	r.Expect("g", r.Fill("a", 700, 10)...) // which widens the window
	var ids []string
	for range 48 {
		ids = append(ids, r.Fill("a", 1, int(config.MaxMessage))...)
	}
	q.mu.Lock()
	near := q.tally.near.Count - 700
	q.mu.Unlock()
	if near > 40 {
		r.t.Errorf("%d of them are in memory", near)
	}
	for _, id := range ids {
		r.Ack("g", r.Expect("g", id)...)
	}
	r.ExpectOnly("g")
}

// manyReturns has the broker take back a part of what it has taken back before, more often than 4.x allows by default.
func manyReturns(r *rig) {
	r.Declare("own", "own")
	r.Declare("plain", "plain.*")
	own := r.Fill("own", 100, 1)
	var others []string
	for i := range 100 {
		others = append(others, fmt.Sprint("plain.", i))
	}
	p := r.plain()
	p.sendIDs(others...)
	for range 2 {
		r.Expect("own", own...)
		r.Expect("plain", others...)
		r.Close()
		for _, name := range []string{"weir.own", "weir.plain"} {
			for range 12 {
				r.Await(func() error {
					if q, err := site(name).inspect(p.Channel); err != nil || q.Consumers > 0 {
						return errors.Join(err, errors.New("a consumer is left"))
					}
					return nil
				})
				meddler := r.plain()
				r.must(meddler.Qos(93, 0, false))
				_, err := meddler.Consume(name, "", false, false, false, false, nil)
				r.must(err)
				r.must(meddler.Close())
			}
		}
		r.Reopen()
	}
	r.ExpectOnly("own", own...)
	r.ExpectOnly("plain", others...)
}

// interrupt checks that nothing is lost or handed out twice when all leases end.
func (r *rig) interrupt(end, resume func()) {
	q := r.Declare("g", "a")
	p := r.plain()
	own := r.Fill("a", 40, 1)
	held := r.Expect("g", own...)
	p.send("a", make([]amqp.Publishing, 4)...) // which are all alike
	alike := r.take(q, 4)
	r.Ack("g", held[:10]...)
	unread := r.Fill("a", 200, 1)
	end()
	r.Ack("g", slices.Concat(held[10:20], alike[:2])...)
	resume()
	later := r.publishAgain(r.Make("a", 1))
	r.Ack("g", r.ExpectOnly("g", append(unread, later)...)...)
	r.Ack("g", slices.Concat(held[20:39], alike[2:])...)
	r.awaitBacklog(q, 1)
	r.Reopen()
	r.ExpectOnly("g", own[39])
}

// awaitLoss returns when the group g has noticed that its channel is gone.
func (r *rig) awaitLoss() {
	r.Await(func() error {
		if state, _ := r.engine().allQueues()["g"].sent.get(); state.fault == nil {
			return errors.New("the group still has its channel")
		}
		return nil
	})
}

func lostConnection(r *rig) {
	r.interrupt(func() {
		state, _ := r.engine().reading.get()
		state.conn.socket.Close()
		r.awaitLoss()
	}, func() {})
}

func ackTimeout(t *testing.T, broker *rabbittest.Broker) {
	const set = "application:set_env(rabbit, consumer_timeout, %d), application:set_env(rabbit, channel_tick_interval, %d)"
	broker.Eval(t, set, 500, 100)
	r := newRig(t, broker)
	r.interrupt(func() {
		r.awaitLoss()
		broker.Eval(t, set, 1_800_000, 60_000) // for later channels
	}, func() {})
}

func crash(r *rig) {
	r.engine().infancy = usualTiming.infancy
	r.Declare("deleted", "b")
	r.Declare("changed", "b")
	r.Fill("b", 1, 1)
	r.interrupt(func() {
		r.broker.Kill()
		r.awaitLoss()
		r.Await(func() error {
			if r.engine().Trouble("") == nil {
				return errors.New("the engine knows of no trouble")
			}
			return nil
		})
		if r.Engine.Publish([]*message.Message{r.Make("a", 1)}) == nil {
			r.t.Error("a publish is confirmed with no broker")
		}
		r.Delete("deleted")
		r.Declare("deleted", "c")
		r.Declare("changed", "c")
	}, func() { r.broker.Restart(r.t) })
	r.plain().sendIDs("b", "c")
	r.ExpectOnly("deleted", "c")
	r.ExpectOnly("changed", "b:1", "c")
}

func alarm(r *rig) {
	r.Declare("g", "a")
	waiting := r.Fill("a", 100, 1)
	r.broker.MemoryAlarm(r.t, true)
	var refused *message.Message
	r.Await(func() error { // the broker may take one more before it blocks
		refused = r.MakeKeyed("a", 1)
		err := r.Engine.Publish([]*message.Message{refused, r.Make("b", int(config.MaxMessage))})
		waiting = append(waiting, refused.ID)
		if err == nil {
			return errors.New("publishes are confirmed")
		} else if !strings.Contains(err.Error(), "low on memory") {
			r.t.Fatal(err)
		}
		return nil
	})
	r.Ack("g", r.Expect("g", waiting[:100]...)...)
	r.Sync()
	r.broker.MemoryAlarm(r.t, false)
	later := r.publishAgain(r.Make("a", 1))
	r.ExpectKeys(refused) // so that its publisher's retry is a duplicate
	r.ExpectOnly("g", append(waiting[100:], later)...)
}

// cutOff leaves the store and the broker as a crash in the middle of a publish does.
func cutOff(r *rig) {
	r.Declare("reached", "a")
	r.Declare("missed", "a")
	e, m := r.engine(), r.MakeKeyed("a", 10)
	messages := e.address([]*message.Message{m})
	r.must(e.outbox.add(messages))
	confirm, err := r.plain().PublishWithDeferredConfirm(site("weir.reached").door(), "a", false, false, groupCopy(m, messages[0].serial))
	r.must(err)
	confirm.Wait()
	r.Reopen()
	later := r.publishAgain(r.Make("a", 1))
	r.ExpectKeys(m)
	r.ExpectOnly("reached", m.ID, later)
	r.ExpectOnly("missed", m.ID, later)
}

func succession(r *rig) {
	r.Declare("g", "a")
	first := r.Fill("a", 3, 1)
	r.Expect("g", first...)
	next := rigOn(r.t, r.broker, r.url)
	q := next.Declare("g", "a")
	second := next.Fill("a", 100, 1)
	next.awaitLoss()
	if some, _ := q.Fetch(); len(some) > 0 {
		r.t.Fatalf("it has got %s while the other holds earlier ones", some[0].ID)
	}
	if next.engine().Stall("g") == nil {
		r.t.Error("it does not say that its backlog is short of what the other holds")
	}
	r.Close()
	next.ExpectOnly("g", slices.Concat(first, second)...)
	r.must(next.engine().Stall("g"))
}

func mistakes(r *rig) {
	r.must(r.plain().ExchangeDeclare("fan", amqp.ExchangeFanout, true, false, false, false, nil))
	fan := settingsFor(r.url)
	fan.Exchange = "fan"
	for want, cfg := range map[string]config.RabbitMQ{
		"Login was refused":   settingsFor(strings.Replace(r.url, "@", "x@", 1)),
		"not found":           settingsFor(r.url + "x"),
		"exchange fan: PRECO": fan,
	} {
		start := time.Now()
		e, err := opener(cfg, testTiming)(r.Store, r.Keys)
		if err == nil {
			e.Close()
		}
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), rabbittest.Password) {
			r.t.Errorf("after %v: %v; want %q", time.Since(start), err, want)
		}
	}
}
