package bus

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/delivery"
)

type task = delivery.Task[Copy]

// A group is a running one. It is the source of its dispatcher's tasks.
type group struct {
	bus        *Bus
	name       string
	queue      Queue
	settings   atomic.Pointer[settings]
	dispatcher *delivery.Dispatcher[Copy]
	duty       *delivery.Duty
	feed
	// sated says that it is detached and takes no more. It is under bus.committing.
	sated    bool
	skipped  atomic.Uint64
	unsynced atomic.Bool
	noted    noting
}

func (b *Bus) newGroup(name string, queue Queue) (*group, error) {
	notes, err := b.loadNotes(name)
	if err != nil {
		return nil, err
	}
	g := &group{
		bus: b, name: name, queue: queue, duty: b.duty.Part(),
		noted: noting{any: len(notes) > 0},
		feed:  feed{notes: notes, nudge: make(chan struct{}, 1), inHand: map[string]bool{}},
	}
	g.dispatcher = delivery.New[Copy](g, delivery.Policy{})
	return g, nil
}

// configure applies settings to all that has not been handed out.
func (g *group) configure(s *settings, cfg *config.Config) {
	old := g.settings.Load()
	s.Replace(g.duty.Taking, old, func() {
		g.settings.Store(s)
		g.review()
		g.dispatcher.Configure(policyOf(s.Config), s.Halted())
	})
	if s.Detached != "" && (old == nil || old.Detached != s.Detached) {
		slog.Warn("a group is detached: it keeps its messages and delivers none", "group", g.name, "why", s.Detached)
	}
	if old == nil {
		g.duty.Go(g.keepFed)
	}
	if target, crew := g.target(s.Config, cfg); target != nil {
		g.duty.Go(func() { g.dispatcher.Drive(s.Lasts, g.duty.Working, target, crew) })
	}
}

func policyOf(g *config.Group) delivery.Policy {
	return delivery.Policy{Delivery: g.Delivery, AtMostOnce: g.QoS == 0}
}

// keys returns the group's present configuration.
func (g *group) keys() *config.Group { return g.settings.Load().Config }

// close returns when the deliveries that weir itself has under way have ended.
func (g *group) close() {
	g.duty.StopTaking()
	g.dispatcher.Close()
	g.duty.End()
}

// owed returns the group's backlog. Its size leaves out the retries on the shelf.
func (g *group) owed() (count int, bytes int64) {
	count, bytes = g.queue.Backlog()
	return count + g.bus.later.count(g.name), bytes
}

func (g *group) describe() client.Group {
	g.fill(1) // so that a small backlog does not count the messages that the group's where skips
	s := g.settings.Load()
	state := s.State(g.name)
	// This comes first, so that a backlog that is not marked as stalled is complete.
	if remote, ok := g.bus.engine.(Remote); ok {
		if err := remote.Stall(g.name); err != nil {
			state.Stalled = err.Error()
		}
	}
	state.InFlight, state.Totals = g.dispatcher.Counts().Describe()
	state.Backlog, state.BacklogBytes = g.owed()
	state.Dead, state.Totals.Skipped = g.bus.dead.count(g.name), g.skipped.Load()
	now := time.Now()
	age := func(t *task) {
		state.OldestAge = max(state.OldestAge, now.Sub(t.Since).Round(time.Millisecond).Seconds())
	}
	g.visit(age)
	if s.Detached != "" {
		return client.Group{GroupState: state, GroupKeys: client.GroupKeys{Topics: s.Config.Topics.Strings()}}
	}
	return client.Group{GroupState: state, GroupKeys: s.Config.Keys()}
}
