package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weirproxy/weir/internal/topic"
)

// A plan is what a group's site is to be, and how far the broker has come with that.
type plan struct {
	topics topic.Patterns
	doomed bool
	// wanted counts the calls for a build, and built is the last that one has met.
	wanted, built int
	// fault is why the broker has refused the last build.
	fault error
	// stalled says that the queue has not confirmed a publish, nor shown any life since.
	stalled error
	made    time.Time // its queue, if that was since the start
}

func (p plan) isPending() bool { return p.doomed || p.built < p.wanted }

func (q *queue) retarget(topics topic.Patterns) {
	q.plan.update(func(p *plan) {
		if !slices.Equal(p.topics, topics) {
			p.topics, p.wanted = topics, p.wanted+1
		}
	})
}

// mend calls for a build, since some part has vanished.
func (q *queue) mend() { q.plan.update(func(p *plan) { p.wanted++ }) }

func (q *queue) doom() {
	q.plan.update(func(p *plan) { p.doomed = true })
	q.mu.Lock()
	defer q.unlock()
	q.dropped = true
}

// awaitPlan returns when the site is as planned, or the group has been deleted.
func (q *queue) awaitPlan(ctx context.Context) error {
	p, err := q.plan.await(ctx, func(p plan) bool { return p.built == p.wanted || p.fault != nil || p.stalled != nil || p.doomed })
	return cmp.Or(err, p.fault, p.stalled)
}

// setStalled changes the plan only if need be, since that wakes the goroutine.
func (q *queue) setStalled(why error) {
	if p, _ := q.plan.get(); (p.stalled == nil) != (why == nil) {
		q.plan.update(func(p *plan) { p.stalled = why })
	}
}

// youth returns how much longer a crash could undo a new queue. The broker saves its list of queues when that is
// at rest, so others that are made soon after put it off.
func (q *queue) youth() time.Duration {
	p, _ := q.plan.get()
	if time.Since(p.made) > 2*q.engine.infancy {
		return 0
	}
	return min(q.engine.infancy-time.Since(*q.engine.lastMade.Load()), 2*q.engine.infancy-time.Since(p.made))
}

// errRazed ends the goroutine of a deleted group.
var errRazed = errors.New("the group has been deleted")

// build makes the broker agree with the plan.
func (q *queue) build(conn *connection) error {
	e := q.engine
	select {
	case e.building <- struct{}{}:
		defer func() { <-e.building }()
	case <-e.running.Done():
		return errClosed
	}
	p, _ := q.plan.get()
	if old := e.ledger.get(q.group); old.Doomed || p.doomed {
		if err := cmp.Or(old.Site, q.site).raze(conn); err != nil {
			return err
		}
		if err := e.ledger.update(q.group, func(r *record) { *r = record{} }); err != nil {
			return err
		}
	}
	if p.doomed {
		return errRazed
	}
	err := q.bind(conn, bindingsFor(p.topics))
	if err != nil {
		err = fmt.Errorf("cannot set up the queue %s: %w", q.site, err)
	}
	q.plan.update(func(now *plan) {
		if err == nil {
			now.built, now.fault = p.wanted, nil
		} else if isMistake(err) {
			now.fault = err
		}
	})
	return err
}

// bind records each binding before it makes it, and forgets one after it is gone.
func (q *queue) bind(conn *connection, keys []string) error {
	e, exchange := q.engine, q.engine.cfg.Exchange
	old := e.ledger.get(q.group)
	isNew := old.Site != q.site
	if !isNew && codeOf(conn.briefly(func(ch *amqp.Channel) error { _, err := q.site.inspect(ch); return err })) == amqp.NotFound {
		isNew = true
		slog.Error("a group's queue has vanished from RabbitMQ, with all that it held; making a new one", "group", q.group, "queue", q.site)
	}
	if err := declareExchange(conn, exchange); err != nil {
		return err
	}
	return conn.briefly(func(ch *amqp.Channel) error {
		if err := q.site.build(ch, e.mark); err != nil {
			return err
		}
		if now := time.Now(); isNew {
			e.lastMade.Store(&now)
			q.plan.update(func(p *plan) { p.made = now })
		}
		var kept []string
		for _, key := range old.Bindings {
			if old.Site == q.site && old.Exchange == exchange {
				kept = append(kept, key)
			} else if err := ch.ExchangeUnbind(old.Site.sieve(), key, old.Exchange, false, nil); err != nil {
				return err
			}
		}
		if old.Site != "" && old.Site != q.site {
			slog.Error("a group has a new queue; its backlog stays in the old one, and returns with the old queue_prefix", "group", q.group, "old", old.Site, "new", q.site)
		}
		note := func(keys []string) error {
			return e.ledger.update(q.group, func(r *record) {
				r.Site = q.site
				r.Mark = e.mark
				r.Exchange = exchange
				r.Bindings = keys
			})
		}
		both := slices.Compact(slices.Sorted(slices.Values(slices.Concat(kept, keys))))
		if err := note(both); err != nil {
			return err
		}
		if err := q.rebind(ch, keys, both); err != nil {
			return err
		}
		return note(keys)
	})
}

// rebind binds first, so that a topic which the group keeps is never without a binding.
func (q *queue) rebind(ch *amqp.Channel, keys, all []string) error {
	for _, key := range keys {
		if err := ch.ExchangeBind(q.site.sieve(), key, q.engine.cfg.Exchange, false, nil); err != nil {
			return err
		}
	}
	for _, key := range all {
		if slices.Contains(keys, key) {
			continue
		}
		if err := ch.ExchangeUnbind(q.site.sieve(), key, q.engine.cfg.Exchange, false, nil); err != nil {
			return err
		}
	}
	return nil
}
