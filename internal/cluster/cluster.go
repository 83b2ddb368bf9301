// Package cluster makes one of the nodes that share a JetStream the owner of the bus, and takes the others' calls to
// it. JetStream has the consensus: the owner is whoever has last written one value by compare-and-set, lately enough.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/relay"
	"github.com/weirproxy/weir/internal/stream"
)

const (
	// A call waits this long for there to be an owner, unless there has been none for hopeFor.
	callWait = 2 * time.Second
	hopeFor  = 10 * time.Second
	// A node stays this long after it has given up the bus, to turn away the calls that were on their way.
	lingerFor = 2 * renewEvery
)

// An Office is what the owner runs.
type Office interface {
	// Open starts the work on an engine, which makes changes only while this node is the owner.
	Open(*stream.Engine) error
	// Close ends it. What is under way may go on until ctx ends.
	Close(ctx context.Context)
	// Serve answers another node's call, as a [relay.Handler] does.
	Serve(caller exchange.Client, call relay.Parcel) (reply relay.Parcel, taken bool)
}

// A Member is this node among those that share an engine.
type Member struct {
	engine *stream.Engine
	office Office
	relay  *relay.Relay
	roll   *roll
	// grace is how long an owner whose lease has lapsed keeps its work in memory, in the hope that nobody takes it.
	grace time.Duration

	wake     chan struct{}
	stop     context.CancelFunc
	running  sync.WaitGroup
	inOffice sync.WaitGroup

	mu       sync.Mutex
	owner    owner
	changed  chan struct{} // closed when there is news of the owner
	trouble  error         // why there may be none
	stands   bool
	resigned time.Time
	leaving  context.Context
}

// An owner is the process that was last known to be ready as such.
type owner struct {
	holder
	// The term holds while its renewals are seen.
	*stream.Term
	seen time.Time
}

var errOwnerLost = errors.New("the node that runs the bus is out of reach, or this one has no quorum")

// Join begins to follow who the owner is. It waits for nobody.
func Join(engine *stream.Engine, name, version string, grace time.Duration, office Office) (m *Member, err error) {
	m = &Member{
		engine: engine, office: office, grace: grace, wake: make(chan struct{}, 1), changed: make(chan struct{}),
		owner: owner{Term: stream.NewTerm(context.Background(), errOwnerLost), seen: time.Now()},
	}
	conn, prefix := engine.Conn()
	if m.relay, err = relay.Open(conn, prefix+"call.", engine.Process(), office.Serve); err != nil {
		return nil, err
	}
	if m.roll, err = openRoll(engine, name, version, m.wake); err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, m.stop = context.WithCancel(context.Background())
	m.running.Go(func() { m.roll.answer(ctx) })
	m.running.Go(func() { m.follow(ctx) })
	return m, nil
}

// Leave has the node give up the bus if it is the owner, and not take it again. Its deliveries may go on until ctx
// ends. It returns when they have ended; the node's calls then go to the next owner.
func (m *Member) Leave(ctx context.Context) {
	m.mu.Lock()
	m.stands, m.leaving = false, cmp.Or(m.leaving, ctx)
	m.mu.Unlock()
	m.roll.standBack(config.Forever)
	m.inOffice.Wait()
}

// Close leaves, and ends all calls.
func (m *Member) Close() {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	m.Leave(ended)
	m.mu.Lock()
	linger := lingerFor - time.Since(m.resigned)
	m.mu.Unlock()
	time.Sleep(linger)
	m.stop()
	m.running.Wait()
	m.roll.close()
	m.mu.Lock()
	m.owner.End(errors.New("weir is stopping"))
	m.mu.Unlock()
	m.relay.Close()
}

// Call returns the owner's reply, whose body must be discarded or read to its end. After an error the call may have
// had its effect or not.
func (m *Member) Call(client exchange.Client, call relay.Parcel) (relay.Parcel, error) {
	for start := time.Now(); ; {
		m.mu.Lock()
		to, changed, trouble := m.owner, m.changed, m.trouble
		m.mu.Unlock()
		if held := to.Held(); held.Err() == nil {
			if reply, err := m.relay.Call(held, to.Process, client, &call); !errors.Is(err, relay.ErrNotTaken) {
				return reply, err
			}
		}
		wait := min(callWait-time.Since(start), hopeFor-time.Since(to.seen))
		if wait <= 0 {
			return relay.Parcel{}, noOwner(cmp.Or(m.engine.Misfit(), trouble))
		}
		clock.Sleep(context.Background(), wait, changed)
	}
}

func noOwner(trouble error) error {
	if trouble == nil {
		return errors.New("no node runs the bus just now")
	}
	return fmt.Errorf("no node that runs the bus can be reached: %w", trouble)
}

// HasOwner reports whether calls have somewhere to go.
func (m *Member) HasOwner() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.owner.Holds()
}

// observe notes that the lease has been written, at this time or before.
func (m *Member) observe(h holder, at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if h.Process != m.owner.Process || !h.Ready {
		// The calls that an owner has taken before it gave up are answered in a moment, and otherwise lapse.
		m.owner = owner{holder: h, Term: stream.NewTerm(context.Background(), errOwnerLost), seen: at}
	}
	if !h.Ready {
		return
	}
	m.owner.holder, m.owner.seen, m.trouble = h, at, nil
	m.owner.Extend(at.Add(holdsFor))
	close(m.changed)
	m.changed = make(chan struct{})
}

func (m *Member) fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trouble = err
}

// Stand offers the node as the owner, with a file or a new one.
func (m *Member) Stand(file File) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stands = m.leaving == nil
	if m.stands {
		m.roll.describe(file)
		clock.Nudge(m.wake)
	}
}

// Status returns a snapshot.
func (m *Member) Status() client.ClusterStatus {
	status := m.roll.status()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.owner.Holds() {
		status.Owner = m.owner.Name
	} else {
		status.Error = noOwner(cmp.Or(m.engine.Misfit(), m.trouble)).Error()
	}
	return status
}

// Traffic returns a number that grows while much is replicated or relayed.
func (m *Member) Traffic() uint64 {
	conn, _ := m.engine.Conn()
	stats := conn.Stats()
	return (stats.InBytes + stats.OutBytes) >> 22
}
