// Package desk is where a node hands in what is for the bus and the jobs, whichever node runs those.
package desk

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/cluster"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/jobs"
	"github.com/weirproxy/weir/internal/stream"
)

// Outlets are what groups and queues deliver to.
type Outlets interface {
	bus.Outlets
	jobs.Outlets
}

// Works are the bus and the jobs, on the node that runs them.
type Works struct {
	Bus   *bus.Bus
	Jobs  *jobs.Jobs
	Store *stream.Engine
}

// A Desk is safe for concurrent use.
type Desk struct {
	engine  bus.Opener
	outlets Outlets
	// These are nil if the node shares its bus with none.
	member *cluster.Member
	shared *stream.Engine
	// forwarded answers the calls to the API that other nodes pass on.
	forwarded Service
	here      atomic.Pointer[Works]

	mu      sync.Mutex // for opening, closing and configuring the works
	config  *config.Config
	applied bool
}

// New returns a desk, which needs [Desk.Open] or [Desk.Join], and then [Desk.Apply].
func New(cfg *config.Config, engine bus.Opener, outlets Outlets, forwarded Service) *Desk {
	return &Desk{config: cfg, engine: engine, outlets: outlets, forwarded: forwarded}
}

// Join has the works run by whichever node is the owner of a shared engine.
func (d *Desk) Join(store *stream.Engine, name, version string) (err error) {
	// A broker gives the next owner nothing while the last one is connected.
	grace := 10 * time.Second
	if d.config.Bus.RabbitMQ != nil {
		grace = 0
	}
	d.shared = store
	d.member, err = cluster.Join(store, name, version, grace, office{d})
	return err
}

// Open runs the works here.
func (d *Desk) Open(store *stream.Engine) (err error) {
	d.mu.Lock()
	cfg := d.config
	d.mu.Unlock()
	w := &Works{Store: store}
	if w.Bus, err = bus.Open(store, d.engine, cfg.Bus, d.outlets); err != nil {
		return fmt.Errorf("cannot open the bus: %w", err)
	}
	if w.Jobs, err = jobs.Open(store, cfg.Bus, w.Bus.Room, d.outlets); err != nil {
		w.Bus.Close()
		return fmt.Errorf("cannot read the jobs: %w", err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.applied {
		w.apply(d.config)
	}
	d.here.Store(w)
	return nil
}

func (w *Works) apply(cfg *config.Config) {
	w.Bus.Apply(cfg)
	w.Jobs.Apply(cfg)
}

// Here returns the works if this node runs them now, and otherwise nil.
func (d *Desk) Here() *Works {
	if w := d.here.Load(); w != nil && w.Store.Holds() {
		return w
	}
	return nil
}

// Check returns an error if a configuration would stop a group or a queue that the API has made.
func (d *Desk) Check(cfg *config.Config) error {
	if w := d.here.Load(); w != nil {
		return errors.Join(w.Bus.Check(cfg), w.Jobs.Check(cfg))
	}
	if d.shared == nil || !d.HasOwner() || cfg == d.config {
		return nil
	}
	return errors.Join(bus.CheckStored(d.shared, d.config, cfg), jobs.CheckStored(d.shared, d.config, cfg))
}

// Apply makes a configuration that of the works, whenever this node runs them.
func (d *Desk) Apply(cfg *config.Config) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.config, d.applied = cfg, true
	if w := d.here.Load(); w != nil {
		w.apply(cfg)
	}
	if d.member != nil {
		d.member.Stand(describe(cfg))
	}
}

// HasOwner reports whether some node that runs the works can be reached.
func (d *Desk) HasOwner() bool { return d.member == nil || d.member.HasOwner() }

// Quiesce begins no more deliveries on this node, and returns when those under way have ended, or ctx has. Writes are
// taken until Close.
func (d *Desk) Quiesce(ctx context.Context) {
	if d.member != nil {
		d.member.Leave(ctx)
	} else if w := d.here.Load(); w != nil {
		w.quiesce(ctx)
	}
}

func (w *Works) quiesce(ctx context.Context) {
	var both sync.WaitGroup
	both.Go(func() { w.Bus.Quiesce(ctx) })
	w.Jobs.Quiesce(ctx)
	both.Wait()
}

// Close stops the works, and takes no more calls.
func (d *Desk) Close() {
	if d.member != nil {
		d.member.Close()
	}
	d.closeWorks(0)
}

// closeWorks gives the calls that have just been let in some time to be taken.
func (d *Desk) closeWorks(grace time.Duration) {
	d.mu.Lock()
	w := d.here.Swap(nil)
	d.mu.Unlock()
	if w != nil {
		time.Sleep(grace)
		w.Jobs.Close()
		w.Bus.Close()
	}
}

// Cluster describes the nodes that share the bus, or returns nil if none do.
func (d *Desk) Cluster() *client.ClusterStatus {
	if d.member == nil {
		return nil
	}
	return new(d.member.Status())
}

// Traffic returns a number that grows while messages or jobs come or go.
func (d *Desk) Traffic() uint64 {
	traffic := uint64(0)
	if w := d.here.Load(); w != nil {
		traffic = w.Bus.Traffic() + w.Jobs.Traffic()
	}
	if d.member != nil {
		traffic += d.member.Traffic()
	}
	return traffic
}
