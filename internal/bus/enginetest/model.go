package enginetest

import (
	"math/rand/v2"
	"slices"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/topic"
)

// A model is all that a queue is.
type model struct {
	topics topic.Patterns
	// owed are the messages that are not acked. The first of them have been fetched, as out.
	owed []*message.Message
	out  []bus.Delivery
}

type walk struct {
	*Rig
	random *rand.Rand
	models map[string]*model
	keyed  []*message.Message
}

var walkers = []string{"p", "q", "r", "s"}

// Wander does random things to a new rig, restarts among them, and holds the engine to a model.
func (r *Rig) Wander(seed uint64, restart func()) {
	w := &walk{Rig: r, random: rand.New(rand.NewPCG(seed, 0)), models: map[string]*model{}}
	for range 4 {
		for range 100 {
			w.step(pick(w, walkers...))
		}
		r.Sync()
		w.commit() // which no Sync follows
		restart()
		for _, m := range w.models {
			m.out = nil
		}
		r.ExpectKeys(w.keyed...)
	}
	for name, m := range w.models {
		r.ExpectOnly(name, idsOf(m.owed)...)
	}
}

func pick[T any](w *walk, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *walk) step(name string) {
	m := w.models[name]
	switch n := w.random.IntN(100); {
	case m == nil:
		m = &model{}
		w.models[name] = m
		fallthrough
	case n < 4:
		m.topics = pick(w, topic.Patterns{">"}, topic.Patterns{"a"}, topic.Patterns{"a", "b.*"}, topic.Patterns{"b.>", "c"})
		w.Declare(name, m.topics...)
	case n < 6:
		w.Delete(name)
		delete(w.models, name)
		return
	case n < 35:
		w.commit()
	case n < 65:
		next := m.owed[len(m.out):]
		m.out = append(m.out, w.Expect(name, idsOf(next[:min(len(next), pick(w, 1, 5, 100))])...)...)
	default:
		share := pick(w, 0.3, 0.9, 0.9, 1)
		for i, d := range slices.Backward(m.out) {
			if straggles := len(d.Data) == 0; w.random.Float64() < share && (!straggles || share == 1) {
				w.Ack(name, d)
				m.owed, m.out = slices.Delete(m.owed, i, i+1), slices.Delete(m.out, i, i+1)
			}
		}
	}
	bodies := 0
	for _, owed := range m.owed {
		bodies += len(owed.Data)
	}
	w.expectBacklog(name, len(m.owed), bodies)
}

func (w *walk) commit() {
	messages := make([]*message.Message, pick(w, 1, 3, 12))
	for i := range messages {
		m := pick(w, w.Make, w.MakeKeyed)(pick(w, "a", "a", "b.x", "b.x.y", "c", "d"), pick(w, 0, 10, 100, 1000, 40_000))
		messages[i] = m
		if w.random.IntN(10) == 0 {
			m.To = pick(w, walkers...)
		}
		if m.Once != (dedupe.Key{}) {
			w.keyed = append(w.keyed, m)
		}
		for name, group := range w.models {
			if m.To == name || m.To == "" && group.topics.Matches(m.Topic) {
				group.owed = append(group.owed, m)
			}
		}
	}
	w.Publish(messages...)
}

func idsOf(messages []*message.Message) (ids []string) {
	for _, m := range messages {
		ids = append(ids, m.ID)
	}
	return ids
}
