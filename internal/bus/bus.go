// Package bus takes messages from publishers to groups, over an [Engine].
//
// A message is checked in [Bus.Publish] and stored by commit. Each group's feed fetches it from the engine,
// applies where and transform, and hands it to the group's dispatcher. From there it comes back to one of the
// methods in fate.go: finished, failed for the morgue, or postponed for the shelf.
package bus

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/intake"
	"github.com/weirproxy/weir/internal/push"
	"github.com/weirproxy/weir/internal/stream"
)

// Outlets are what groups deliver to, beside consumers who pull.
type Outlets interface {
	push.Outlets
	Purge(client.Purge) (client.Purged, error)
	// Refetch fills the cache for a path. It reports whether a failure is part of an upstream's outage.
	Refetch(ctx context.Context, path string) (outage bool, err error)
	AddToFilter(name string, change client.FilterChange) (client.FilterAdded, error)
}

// An Opener starts an engine, which adds the keys of the messages that it stores to a table.
type Opener func(*stream.Engine, *dedupe.Table) (Engine, error)

// A Bus is a node's topics and groups. It outlives reloads, and is safe for concurrent use.
type Bus struct {
	engine  Engine
	outlets Outlets
	duty    *delivery.Duty
	// keys are publishers' idempotency keys, and acked the ids that groups with QoS 2 have finished.
	keys, acked *dedupe.Table
	notes       *stream.Journal
	catalog     *catalog.Catalog[config.Group]
	later       *shelf
	dead        *morgue
	room        room
	audience    audience

	roster   atomic.Pointer[roster]
	changing sync.Mutex // one change to the groups at a time

	intake     *intake.Line[*request]
	pending    *semaphore.Weighted // of the bytes in the intake
	committing sync.Mutex          // so that a commit sees one roster, and the engine as that has it
	commits    uint64

	published, duplicates, unrouted, refused, fetched atomic.Uint64
}

var errStarting = errors.New("weir is starting")

// Open loads the bus's state, and needs [Bus.Apply] before it takes messages. Close it before the store.
func Open(store *stream.Engine, open Opener, cfg config.Bus, outlets Outlets) (*Bus, error) {
	b := &Bus{
		outlets:  outlets,
		room:     room{store: store},
		pending:  semaphore.NewWeighted(maxPending),
		audience: audience{listeners: map[*Listener]bool{}},
	}
	store.Expect(int64(cfg.MaxDisk))
	if err := b.load(store, open, cfg); err != nil {
		return nil, err
	}
	if remote, ok := b.engine.(Remote); ok {
		b.room.remote, b.audience.remote = remote, remote
	}
	b.roster.Store(newRoster(&config.Config{Bus: cfg}, nil, errStarting))
	b.duty = delivery.NewDuty()
	b.intake = intake.Open(b.commitAndAnswer)
	b.duty.Go(b.releaseAll)
	b.duty.Go(b.keepHouse)
	return b, nil
}

func (b *Bus) load(store *stream.Engine, open Opener, cfg config.Bus) (err error) {
	if b.keys, err = dedupe.Open(store, "keys", cfg.Dedupe); err != nil {
		return err
	}
	if b.acked, err = dedupe.Open(store, "acked", cfg.Dedupe); err != nil {
		return err
	}
	if b.notes, err = stream.OpenJournal(store, "notes", stream.Latest); err != nil {
		return err
	}
	if b.catalog, err = catalog.Open(store, groupKind); err != nil {
		return err
	}
	if b.dead, err = openMorgue(store); err != nil {
		return err
	}
	if b.later, err = openShelf(store, b.notes, b.keys); err != nil {
		return err
	}
	b.engine, err = open(store, b.keys)
	return err
}

// Quiesce ends the waits of consumers and listeners, and begins no more deliveries. It returns when those
// under way have ended, or ctx has. Publishers and acks are served until Close.
func (b *Bus) Quiesce(ctx context.Context) {
	b.changing.Lock()
	defer b.changing.Unlock()
	b.duty.WindDown(ctx, func() {
		for _, g := range b.roster.Load().groups {
			g.close()
		}
	})
}

// Close stores what has been accepted, and stops the bus.
func (b *Bus) Close() {
	b.duty.Abort()
	b.Quiesce(context.Background())
	b.duty.End()
	b.intake.Close()
	_ = b.saveNotes() // if this fails, the next start counts fewer attempts
	b.engine.Close()
}

const houseEvery = 250 * time.Millisecond

// keepHouse saves what need not be on disk at once, and tries again what has failed.
func (b *Bus) keepHouse() {
	var failure error
	for clock.Sleep(b.duty.Taking, houseEvery, nil) {
		r := b.roster.Load()
		if len(r.groups)+len(r.config.Queues) > 0 {
			b.room.layBallast(r.config.Bus)
		}
		err := errors.Join(b.resync(), b.resettle(), b.saveNotes(), b.later.saveMark(), b.keys.Sweep(), b.acked.Sweep())
		if err != nil && failure == nil {
			slog.Error("the bus cannot write to its store", "error", err)
		}
		failure = err
	}
}

// Room returns how many more bytes jobs may take, which share max_disk with messages, and the error for those
// that come after that.
func (b *Bus) Room() (bytes int64, why error) {
	return b.room.left(b.roster.Load().config.Bus, forPublishers)
}

// Traffic returns a number that grows while messages come or go.
func (b *Bus) Traffic() uint64 { return b.published.Load() + b.fetched.Load() }

// Status returns a snapshot.
func (b *Bus) Status() client.BusStatus {
	limits := b.roster.Load().config.Bus
	status := client.BusStatus{
		Published:  b.published.Load(),
		Duplicates: b.duplicates.Load(),
		Unrouted:   b.unrouted.Load(),
		Refused:    b.refused.Load(),
		Delayed:    b.later.count(""),
		Keys:       b.keys.Len(),
		Bytes:      b.room.used(),
		MaxBytes:   int64(limits.MaxDisk),
		Groups:     b.Groups().Groups,
	}
	if left, why := b.room.left(limits, forPublishers); left <= 0 {
		status.Full = why.Error()
	} else if why := troubleOf(b.engine, ""); why != nil {
		status.Full = why.Error()
	}
	status.Listeners, status.ListenersCut = b.audience.counts()
	return status
}
