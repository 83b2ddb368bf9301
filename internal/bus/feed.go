package bus

import (
	"log/slog"
	"sync"
	"time"

	"github.com/gammazero/deque"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/delivery"
)

// aheadFor returns how far each of so many groups reads ahead of its consumers.
func aheadFor(groups int) delivery.Load {
	share := min(max(groups, 8), 128)
	return delivery.Load{Count: 16_000 / share, Bytes: 32 << 20 / share}
}

// fillFor bounds how long a caller helps to look for messages that pass where.
const fillFor = 50 * time.Millisecond

// A feed holds the messages that a group has fetched and not yet handed to its dispatcher.
type feed struct {
	nudge chan struct{}

	filling sync.Mutex
	notes   map[string]note // from before a restart
	shaping *config.Group   // by which the buffer was shaped
	failing bool            // the last fetch has failed, or too many rejects wait to be stored

	mu     sync.Mutex
	buffer deque.Deque[*task]
	load   delivery.Load
	inHand map[string]bool // the ids that have been fetched and have not ended, with QoS 2
}

// Next implements [delivery.Source].
func (g *group) Next() *task {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.buffer.Len() == 0 {
		return nil
	}
	t := g.buffer.PopFront()
	ahead := g.bus.roster.Load().ahead
	wasFull := g.load.Reaches(ahead)
	g.load.Add(-1, t.Size)
	if wasFull && !g.load.Reaches(ahead) {
		clock.Nudge(g.nudge)
	}
	return t
}

// visit shows each message that has been fetched and has not ended.
func (g *group) visit(visit func(*task)) {
	g.dispatcher.Visit(visit)
	g.mu.Lock()
	defer g.mu.Unlock()
	for t := range g.buffer.Iter() {
		visit(t)
	}
}

// keepFed fetches ahead, and gives up on messages that expire while they wait.
func (g *group) keepFed() {
	var timer <-chan time.Time
	for g.duty.Taking.Err() == nil {
		if g.step(g.bus.roster.Load().ahead) {
			continue
		}
		if timer == nil && (g.isFailing() || g.keys().Expires > 0) {
			timer = time.After(houseEvery)
		}
		select {
		case <-g.queue.Arrivals():
		case <-g.nudge:
		case <-timer:
			timer = nil
			g.review()
		case <-g.duty.Taking.Done():
		}
	}
}

func (g *group) isFailing() bool {
	g.filling.Lock()
	defer g.filling.Unlock()
	return g.failing
}

// fill sees to it that n messages are at hand if they have been confirmed, which keepFed may not yet have.
func (g *group) fill(n int) {
	wanted := delivery.Load{Count: n, Bytes: delivery.MaxTaken}
	for start := clock.Now(); !g.has(wanted) && clock.Now().Sub(start) < fillFor; {
		if !g.step(wanted) {
			return
		}
	}
}

func (g *group) has(wanted delivery.Load) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.load.Reaches(wanted)
}

// step fetches once if less is at hand than is wanted, and reports whether that brought any.
func (g *group) step(wanted delivery.Load) bool {
	g.filling.Lock()
	defer g.filling.Unlock()
	if g.has(wanted) || g.duty.Taking.Err() != nil {
		return false
	}
	if g.failing && !g.dispatcher.Reject(nil) { // which only asks whether there is room
		return false
	}
	deliveries, err := g.queue.Fetch()
	if err != nil && !g.failing {
		slog.Error("cannot read the backlog", "group", g.name, "error", err)
	}
	g.bus.fetched.Add(uint64(len(deliveries)))
	tasks := make([]*task, len(deliveries))
	for i, d := range deliveries {
		tasks[i] = &task{Item: Copy{Delivery: d}, Key: d.Key, Since: d.Due, Attempts: d.Attempts, Error: d.Error}
		if note, ok := g.notes[d.ID]; ok {
			tasks[i].Attempts, tasks[i].Due = max(note.attempts, d.Attempts), note.due
			delete(g.notes, d.ID)
		}
	}
	room := g.sort(g.withoutRepeats(tasks))
	g.failing = !room || err != nil
	return len(deliveries) > 0
}

// review goes through what waits again if the group's expressions have changed, or some of it has expired.
func (g *group) review() {
	g.filling.Lock()
	defer g.filling.Unlock()
	old, s := g.shaping, g.keys()
	g.shaping = s
	changed := old != nil && (old.Where.String() != s.Where.String() || old.Transform.String() != s.Transform.String())
	var tasks []*task
	g.mu.Lock()
	expired := g.buffer.Len() > 0 && policyOf(s).HasExpired(g.buffer.Front().Since, time.Now())
	if changed || expired {
		tasks, g.load = g.buffer.AppendToSlice(nil), delivery.Load{}
		g.buffer.Clear()
	}
	g.mu.Unlock()
	if changed {
		tasks = append(g.dispatcher.Recall(), tasks...)
	}
	if room := g.sort(tasks); !room {
		g.failing = true
	}
	clock.Nudge(g.nudge)
}

// sort buffers the tasks that the group wants, acks those that it does not, and rejects those that have expired or
// that an expression fails on. It reports whether there is room for more.
func (g *group) sort(tasks []*task) (room bool) {
	var wanted, skipped, rejected []*task
	policy, now := policyOf(g.shaping), clock.Now()
	for _, t := range tasks {
		wants, err := shape(g.shaping, &t.Item)
		t.Size = t.Item.Size()
		if g.shaping.Transform.IsSet() {
			t.Size += len(t.Item.Shaped.Data)
		}
		switch {
		case err != nil:
			t.Error = err.Error()
			rejected = append(rejected, t)
		case !wants:
			skipped = append(skipped, t)
		case policy.HasExpired(t.Since, now):
			t.Error = policy.ExpiryError(t.Error)
			rejected = append(rejected, t)
		default:
			wanted = append(wanted, t)
		}
	}
	g.skip(skipped)
	if len(wanted) > 0 {
		g.mu.Lock()
		for _, t := range wanted {
			g.buffer.PushBack(t)
			g.load.Add(1, t.Size)
		}
		g.mu.Unlock()
		g.dispatcher.Wake()
	}
	return len(rejected) == 0 || g.dispatcher.Reject(rejected)
}

func (g *group) skip(tasks []*task) {
	if len(tasks) > 0 {
		g.skipped.Add(uint64(len(tasks)))
		g.letGo(tasks)
		g.ack(tasks)
	}
}
