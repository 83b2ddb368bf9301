package bus

import (
	"errors"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/message"
)

// Finish implements [delivery.Source]. With QoS 2 the acks are on disk when it returns. So are those of messages with a
// key, or a crash could bring one back after the next one of that key.
func (g *group) Finish(tasks []*task) error {
	qos := g.keys().QoS
	if qos == 2 {
		g.rememberFinished(tasks)
	}
	g.letGo(tasks)
	g.ack(tasks)
	switch {
	case qos == 2:
		return errors.Join(g.sync(), g.bus.acked.Save())
	case qos == 1 && slices.ContainsFunc(tasks, func(t *task) bool { return t.Key != "" }):
		return g.sync()
	}
	return nil
}

func (g *group) rememberFinished(tasks []*task) {
	if g.bus.acked.Len() >= g.bus.roster.Load().config.Bus.MaxKeys {
		return
	}
	now := clock.Now()
	for _, t := range tasks {
		g.bus.acked.Remember(dedupe.NewKey(dedupe.HashOf(g.name, t.Item.ID), now, false), now)
	}
}

func (g *group) sync() error {
	err := g.queue.Sync()
	g.unsynced.Store(err != nil)
	return err
}

// Holds implements [delivery.Tenant]. While acks cannot be stored another node may take over, who knows nothing of them.
func (g *group) Holds() bool {
	store := g.bus.Store()
	return !store.IsShared() || store.Holds() && !g.unsynced.Load()
}

// resync stores the acks that could not be.
func (b *Bus) resync() (err error) {
	for _, g := range b.roster.Load().groups {
		if g.unsynced.Load() && err == nil {
			err = g.sync()
		}
	}
	return err
}

// Fail implements [delivery.Source].
func (g *group) Fail(tasks []*task) error {
	now := clock.Now()
	return g.putAway(tasks, g.bus.dead.add, func(*task) time.Time { return now })
}

// Postpone implements [delivery.Source].
func (g *group) Postpone(tasks []*task) error {
	return g.putAway(tasks, g.bus.later.add, func(t *task) time.Time { return t.Due })
}

// putAway stores messages elsewhere before it acks them, so a crash can leave one in both places but not in neither.
func (g *group) putAway(tasks []*task, store func([]*message.Message) error, at func(*task) time.Time) error {
	if err := g.bus.room.check(g.bus.roster.Load().config.Bus, forConsumers); err != nil {
		return err
	}
	messages := make([]*message.Message, len(tasks))
	for i, t := range tasks {
		m := *t.Item.Message
		m.Once = dedupe.Key{}
		m.To = g.name
		m.Attempts = t.Attempts
		m.Error = t.Error
		m.At = at(t)
		messages[i] = &m
	}
	g.letGo(tasks) // first, since they may come back at once
	if err := store(messages); err != nil {
		return err
	}
	g.ack(tasks)
	_ = g.sync() // which is tried again in any case
	return nil
}

func (g *group) ack(tasks []*task) {
	tags := make([]uint64, len(tasks))
	for i, t := range tasks {
		tags[i] = t.Item.Tag
	}
	g.queue.Ack(tags...)
}

// withoutRepeats acks and leaves out the messages that a group with QoS 2 has in hand or has finished lately. A
// crash can make such repeats, as can a publisher who repeats a key after it is forgotten.
func (g *group) withoutRepeats(tasks []*task) []*task {
	if g.shaping.QoS < 2 {
		return tasks
	}
	var repeats []*task
	now := clock.Now()
	g.mu.Lock()
	tasks = slices.DeleteFunc(tasks, func(t *task) bool {
		id := t.Item.ID
		if _, finished := g.bus.acked.Find(dedupe.HashOf(g.name, id), now); finished || g.inHand[id] {
			repeats = append(repeats, t)
			return true
		}
		g.inHand[id] = true
		return false
	})
	g.mu.Unlock()
	g.skipped.Add(uint64(len(repeats)))
	g.ack(repeats)
	return tasks
}

// letGo takes messages out of those in hand, so that they do not count as repeats if they come again.
func (g *group) letGo(tasks []*task) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.inHand) > 0 {
		for _, t := range tasks {
			delete(g.inHand, t.Item.ID)
		}
	}
}
