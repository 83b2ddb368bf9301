package breaker

import (
	"math/rand/v2"
	"time"

	"github.com/weirproxy/weir/internal/config"
)

const (
	// ownGates is how many targets that keep failing may be probed apart from the rest.
	ownGates = 3
	jitter   = 0.25
	// Traffic this light is no danger to a backend, so a ramp does not hold it back.
	lightBurst     = 10
	lightPerSecond = 20
)

// A gate times the probes of an open breaker, and meters the ramp that follows. A target that keeps
// failing has its own, so that it costs the others neither their probes nor a longer cooldown.
type gate struct {
	outages int           // rests in a row
	rest    time.Duration // the last of them, without its jitter
	until   time.Time

	credit float64 // the sum of the shares of the requests that came during the ramp
	passed float64
}

func (g *gate) cooldown(cfg config.Breaker) time.Duration {
	rest := cfg.Cooldown
	for n := 1; n < g.outages && rest < cfg.MaxCooldown; n++ {
		rest *= 2
	}
	return min(rest, cfg.MaxCooldown)
}

func (g *gate) shut(cfg config.Breaker, now time.Time) {
	g.outages++
	g.rest = g.cooldown(cfg)
	g.until = now.Add(g.rest + time.Duration(jitter*rand.Float64()*float64(g.rest)))
}

// trickles reports whether a request may pass this far into a ramp.
func (g *gate) trickles(elapsed, ramp time.Duration) bool {
	g.credit += float64(elapsed) / float64(ramp)
	if g.passed >= g.credit+lightBurst+lightPerSecond*elapsed.Seconds() {
		return false
	}
	g.passed++
	return true
}

func (b *Breaker) gateFor(target Target) *gate {
	s := b.record.find(target)
	if s == nil {
		return &b.gate
	}
	if s.gate == nil {
		taken := -1
		for range b.gates {
			taken++
		}
		if s.streak < 2 || taken == ownGates {
			return &b.gate
		}
		s.gate = new(b.gate)
	}
	return s.gate
}

func (b *Breaker) gates(yield func(*gate) bool) {
	more := yield(&b.gate)
	for _, s := range b.record.suspects {
		if more && s.gate != nil {
			more = yield(s.gate)
		}
	}
}
