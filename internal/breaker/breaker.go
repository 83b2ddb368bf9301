// Package breaker gives a failing backend a rest, and tells a failing backend from one broken URL.
//
// A breaker is closed until failures open it. Then it lets one probe through after each cooldown, and
// when a probe succeeds, traffic returns in a ramp. The caller supplies the time.
package breaker

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/config"
)

// A State is what a breaker does with requests.
type State int32

// The states.
const (
	Closed     State = iota // all pass
	Open                    // only probes pass
	Recovering              // a growing share passes
)

func (s State) String() string { return [...]string{"closed", "open", "recovering"}[s] }

const (
	longestRamp = 10 * time.Second
	// relapse is the time after a ramp in which opening again continues the same outage.
	relapse = 5 * time.Second
)

// A Breaker needs [Breaker.Configure] before use.
type Breaker struct {
	// Abrupt makes all traffic return as soon as a probe succeeds.
	Abrupt bool

	state atomic.Int32

	mu       sync.Mutex
	config   config.Breaker
	record   record
	gate     gate // for the targets that have none of their own
	closedAt time.Time
}

// A Pass is a request that the breaker has let through. Hand it back with the request's outcome.
type Pass struct {
	Target Target
	probe  *gate
}

// IsProbe reports whether the request was let through an open breaker.
func (p Pass) IsProbe() bool { return p.probe != nil }

// Configure applies settings at once, and keeps what the breaker has seen.
func (b *Breaker) Configure(cfg config.Breaker, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.config = cfg
	if cfg.Off {
		b.state.Store(int32(Closed))
	}
	for g := range b.gates {
		if longest := g.cooldown(cfg); g.rest > longest {
			g.until, g.rest = now.Add(longest), longest
		}
	}
}

// State returns the state at this time.
func (b *Breaker) State(now time.Time) State {
	if State(b.state.Load()) == Recovering {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.endRamp(now)
	}
	return State(b.state.Load())
}

// IsOpen reports whether only probes pass.
func (b *Breaker) IsOpen() bool { return State(b.state.Load()) == Open }

// IsSound reports whether the backend gives no cause for doubt: it has not failed lately, or last, or
// when it last had this target.
func (b *Breaker) IsSound(target Target, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.IsOpen() && b.record.run == 0 && now.Sub(b.record.failedAt) >= lately && b.record.find(target) == nil
}

// IsResting reports whether the breaker is open, and not ready for a probe with this target.
func (b *Breaker) IsResting(target Target, now time.Time) bool {
	if !b.IsOpen() {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return now.Before(b.gateFor(target).until)
}

// Admit lets a request through, or else returns how long its client should stay away.
func (b *Breaker) Admit(target Target, now time.Time) (pass Pass, wait time.Duration) {
	pass.Target = target
	if State(b.state.Load()) == Closed {
		return pass, 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.endRamp(now)
	switch State(b.state.Load()) {
	case Open:
		g := b.gateFor(target)
		if now.Before(g.until) {
			return pass, g.until.Sub(now)
		}
		g.until, pass.probe = now.Add(g.rest), g // a probe that hangs does not hold up the next
	case Recovering:
		if !b.gateFor(target).trickles(now.Sub(b.closedAt), b.ramp()) {
			return pass, b.closedAt.Add(b.ramp()).Sub(now)
		}
	}
	return pass, 0
}

func (b *Breaker) ramp() time.Duration {
	if b.Abrupt {
		return 0
	}
	return min(b.config.Cooldown, longestRamp)
}

func (b *Breaker) endRamp(now time.Time) {
	if now.Sub(b.closedAt) >= b.ramp() {
		b.state.CompareAndSwap(int32(Recovering), int32(Closed))
	}
}

// Succeed records a good answer, and reports whether that has ended an outage.
func (b *Breaker) Succeed(pass Pass, now time.Time) (closed bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if closed = pass.IsProbe() && b.IsOpen(); closed {
		b.gate.outages = max(b.gate.outages, pass.probe.outages)
		for g := range b.gates {
			g.credit, g.passed = 0, 0
		}
		b.closedAt = now
		b.state.Store(int32(Recovering))
	}
	b.record.succeed(pass.Target, now)
	if closed {
		b.record.failures, b.record.successes = 0, 0
	}
	return closed
}

// Fail records a failure, and reports whether that has opened the breaker, which it does only if it may.
func (b *Breaker) Fail(pass Pass, now time.Time, mayOpen bool) (opened bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	counts := b.record.fail(pass.Target, now)
	if b.IsOpen() {
		if pass.IsProbe() {
			pass.probe.shut(b.config, now)
		}
		return false
	}
	run := b.record.isRun(b.config.Failures, now)
	if !counts || !mayOpen || b.config.Off || !run && !b.record.exceeds(b.config.Rate) {
		return false
	}
	b.open(now)
	if run && b.record.failsAlone(pass.Target, now) {
		b.gateFor(pass.Target)
		b.gate.until = now // nothing speaks against the other targets yet, so one may try at once
	}
	return true
}

// Trip opens the breaker without waiting for more failures, and reports whether it was not open before.
func (b *Breaker) Trip(now time.Time) (opened bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if opened = !b.config.Off && !b.IsOpen(); opened {
		b.open(now)
	}
	return opened
}

func (b *Breaker) open(now time.Time) {
	if now.Sub(b.closedAt) > b.ramp()+relapse {
		b.gate.outages = 0
	}
	b.gate.shut(b.config, now)
	for _, s := range b.record.suspects {
		s.gate = nil
	}
	b.state.Store(int32(Open))
}

// Ignore takes back a pass whose request says nothing about the backend.
func (b *Breaker) Ignore(pass Pass) {
	if pass.IsProbe() {
		b.mu.Lock()
		defer b.mu.Unlock()
		pass.probe.until = time.Time{}
	}
}

// Hurry ends the cooldown, for when there is news that the backend may have recovered.
func (b *Breaker) Hurry() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for g := range b.gates {
		g.until = time.Time{}
	}
}
