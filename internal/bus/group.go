package bus

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/message"
)

// A Copy is a group's copy of a message.
type Copy struct {
	Delivery
	// These are what consumers get.
	Shaped       message.Body
	ShapedHeader exchange.Header
}

type task = delivery.Task[Copy]

// A group is one as it runs. It is the source of its dispatcher's tasks.
type group struct {
	bus        *Bus
	name       string
	queue      Queue
	settings   atomic.Pointer[settings]
	dispatcher *delivery.Dispatcher[Copy]
	feed
	// sated says that it is detached and takes no more. It is under bus.committing.
	sated   bool
	skipped atomic.Uint64
	noted   noting

	taking, working   context.Context
	stopTaking, abort context.CancelFunc
	goroutines        sync.WaitGroup
}

func (b *Bus) newGroup(name string, queue Queue) (*group, error) {
	notes, err := b.loadNotes(name)
	if err != nil {
		return nil, err
	}
	g := &group{bus: b, name: name, queue: queue, noted: noting{any: len(notes) > 0}, feed: feed{notes: notes, nudge: make(chan struct{}, 1), inHand: map[string]bool{}}}
	g.taking, g.stopTaking = context.WithCancel(b.taking)
	g.working, g.abort = context.WithCancel(b.working)
	g.dispatcher = delivery.New[Copy](g, delivery.Policy{})
	return g, nil
}

// configure applies settings to all that has not been handed out.
func (g *group) configure(s *settings, cfg *config.Config) {
	s.lasts, s.end = context.WithCancel(g.taking)
	old := g.settings.Swap(s)
	g.review()
	g.dispatcher.Configure(s.policy(), s.entry.Paused || s.detached != "")
	if s.detached != "" && (old == nil || old.detached != s.detached) {
		slog.Warn("a group is detached: it keeps its messages and delivers none", "group", g.name, "why", s.detached)
	}
	if old == nil {
		g.goroutines.Go(g.keepFed)
	} else {
		old.end()
	}
	if target, crew := g.target(s, cfg); target != nil {
		g.goroutines.Go(func() { g.dispatcher.Drive(s.lasts, g.working, target, crew) })
	}
}

func (s *settings) policy() delivery.Policy {
	return delivery.Policy{Delivery: s.Delivery, AtMostOnce: s.QoS == 0}
}

// close returns when the deliveries that weir itself has under way have ended.
func (g *group) close() {
	g.stopTaking()
	g.dispatcher.Close()
	g.goroutines.Wait()
}

// owed returns the group's backlog. Its size leaves out the retries on the shelf.
func (g *group) owed() (count int, bytes int64) {
	count, bytes = g.queue.Backlog()
	return count + g.bus.later.count(g.name), bytes
}

func (g *group) describe() client.Group {
	g.fill(1) // so that what where leaves out of a small backlog is not counted
	s, counts := g.settings.Load(), g.dispatcher.Counts()
	state := client.GroupState{
		Name: g.name, Source: "file", Detached: s.detached, Paused: s.entry.Paused, InFlight: counts.InFlight, Dead: g.bus.dead.count(g.name),
		Totals: client.GroupTotals{
			Delivered: counts.Delivered, Acked: counts.Finished, Retried: counts.Retried, Dead: counts.Failed, Skipped: g.skipped.Load(),
		},
	}
	if state.Backlog, state.BacklogBytes = g.owed(); s.entry.Keys != nil {
		state.Source = "api"
	}
	now := time.Now()
	age := func(t *task) {
		state.OldestAge = max(state.OldestAge, now.Sub(t.Since).Round(time.Millisecond).Seconds())
	}
	g.dispatcher.Visit(age)
	g.visitFirst(age)
	if s.detached != "" {
		return client.Group{GroupState: state, GroupKeys: client.GroupKeys{Topics: s.Topics.Strings()}}
	}
	return client.Group{GroupState: state, GroupKeys: s.Keys()}
}
