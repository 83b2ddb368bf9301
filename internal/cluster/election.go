package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/stream"
)

// The owner acts for holdsFor after it has sent a renewal. Others wait for takenAfter from when they have seen it, and
// the difference allows for clocks that run at different speeds. Nothing depends on what time those show.
const (
	renewEvery = 250 * time.Millisecond
	holdsFor   = 2500 * time.Millisecond
	takenAfter = 3 * time.Second
	// Deliveries have this long to end when the bus is handed to another node.
	handOverWithin = 5 * time.Second
)

// A holder is the lease's value. With no Process it is free.
type holder struct {
	Process string `json:"process,omitempty"`
	Name    string `json:"name,omitempty"`
	// Ready says that it takes calls.
	Ready bool `json:"ready,omitempty"`
	// Heir is the process that a free lease is meant for.
	Heir string `json:"heir,omitempty"`
}

// An election is a member's dealings with the lease.
type election struct {
	*Member
	lease *stream.Lease

	holder   holder
	revision uint64
	seen     time.Time // when that revision first was
	readable time.Time // since when each read has been answered
	rested   time.Time // before which this node does not stand again
}

// follow is a member's life: it watches the lease, and takes it when it is free.
func (m *Member) follow(ctx context.Context) {
	e := &election{Member: m, lease: stream.NewLease(m.engine.Until(ctx))}
	for wait := time.Duration(0); clock.Sleep(ctx, wait, m.wake); wait = renewEvery {
		if e.read() == nil && e.isFree() && m.enterOffice() {
			e.take(ctx)
			m.leaveOffice()
		}
	}
}

func (m *Member) leaveOffice() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.resigned = time.Now()
	m.inOffice.Done()
}

func (m *Member) enterOffice() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stands {
		m.inOffice.Add(1)
	}
	return m.stands
}

// departure returns the context that Leave was given, or nil.
func (m *Member) departure() context.Context {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.leaving
}

func (e *election) read() error {
	value, revision, err := e.lease.Read()
	now := time.Now()
	if err != nil {
		e.readable = time.Time{}
		e.fail(err)
		e.roll.standBack(2 * renewEvery)
		return err
	}
	if revision != e.revision || e.seen.IsZero() {
		e.holder, e.revision, e.seen = holder{}, revision, now
		_ = json.Unmarshal(value, &e.holder) // a new lease has none
		if !e.readable.IsZero() {            // or else it may be of any age
			e.observe(e.holder, now)
		}
	}
	e.readable = cmp.Or(e.readable, now)
	return nil
}

func (e *election) isFree() bool {
	self, unchanged := e.engine.Process(), time.Since(e.seen)
	switch {
	case time.Now().Before(e.rested):
		return false
	case e.holder.Process == "":
		return e.holder.Heir == "" || e.holder.Heir == self || unchanged > time.Second
	case e.holder.Process == self: // by a write that seemed to fail
		return true
	}
	// If the lease itself has been without a leader, an owner that lives has the first turn.
	return unchanged > takenAfter && (!e.roll.isUp(e.holder.Process) || time.Since(e.readable) > takenAfter)
}

func (e *election) write(h holder) error {
	value, _ := json.Marshal(h) // text always encodes
	sent := time.Now()
	revision, err := e.lease.Write(value, e.revision)
	if err != nil {
		return err
	}
	if h != e.holder {
		defer e.roll.announce()
	}
	e.holder, e.revision, e.seen = h, revision, sent
	e.observe(h, sent)
	return nil
}

// take runs the office for as long as this node has the lease, if it gets it.
func (e *election) take(ctx context.Context) {
	self := holder{Process: e.engine.Process(), Name: e.roll.name}
	absent := e.holder.Heir
	if e.write(self) != nil {
		return
	}
	e.roll.passOver(absent)
	term := stream.NewTerm(ctx, errors.New("this node has lost touch with the others"))
	term.Extend(e.seen.Add(holdsFor))
	opened, closed := make(chan struct{}), make(chan string, 1)
	go func() { closed <- e.serve(term, opened) }()
	for held := time.Now(); ; {
		select {
		case heir := <-closed:
			term.End(nil)
			if e.holder.Process == self.Process {
				_ = e.write(holder{Heir: heir}) // or else the others wait for it to lapse
			}
			return
		case <-opened:
			self.Ready, opened = true, nil
		case <-time.After(renewEvery):
		}
		switch {
		case term.Lasts.Err() != nil:
		case e.write(self) == nil:
			held = e.seen
			term.Extend(held.Add(holdsFor))
		case e.read() == nil && e.holder.Process != self.Process:
			term.End(errors.New("another node has taken over"))
		case time.Since(held) > holdsFor+e.grace:
			term.End(errOwnerLost)
		}
	}
}

// serve returns when the office has been closed again, and for whom.
func (e *election) serve(term *stream.Term, opened chan<- struct{}) (heir string) {
	began := time.Now()
	if err := e.office.Open(e.engine.Within(term, e.roll.fullestDisk)); err != nil {
		slog.Warn("cannot take over the bus", "error", err)
		e.fail(fmt.Errorf("this node cannot open it: %w", err))
		e.rested = began.Add(time.Second)
		e.roll.standBack(time.Minute)
		return ""
	}
	close(opened)
	slog.Info("this node runs the bus", "opened_in", time.Since(began).Round(time.Millisecond).String())
	for e.departure() == nil && heir == "" && clock.Sleep(term.Lasts, renewEvery/5, nil) {
		heir = e.roll.heir()
	}
	ctx, cancel := context.WithCancel(term.Lasts)
	defer cancel()
	if departure := e.departure(); departure != nil {
		defer context.AfterFunc(departure, cancel)()
	} else {
		defer time.AfterFunc(handOverWithin, cancel).Stop()
	}
	why := context.Cause(term.Lasts)
	switch {
	case heir != "":
		why = errors.New("another node has more groups, queues or schedules in its file, or reaches more nodes")
	case why == nil:
		why = errors.New("weir is stopping")
	}
	e.office.Close(ctx)
	slog.Info("this node no longer runs the bus", "why", why)
	return heir
}
