package bulkhead

import (
	"math"
	"time"
)

const (
	fewestSlots = 2
	mostSlots   = 1024
	// modestBurst is how many requests the pool and the queue hold together, while nothing says that
	// this is too many.
	modestBurst = 128

	// The limit aims at a latency of headroom times the base, which keeps the backend busy.
	headroom = 1.4
	// haste takes its place while round after round shows no strain.
	haste = 1.8
	// From strained times the base, requests may be queueing at the backend. From surprising times,
	// something has changed.
	strained   = 1.15
	surprising = 2.2
	// A saturated backend is tested again after this long, and 50 latencies.
	retestAfter = 5 * time.Second
)

// auto learns how many requests a backend can serve at once.
//
// Up to that number its latency is the base, and beyond it latency grows with the load, so one round of
// samples says where the limit belongs. But latency also grows for reasons that a limit cannot cure. So
// before the backend counts as saturated it is tested: the limit is halved for a round. If latency does
// not fall, it is the new base.
type auto struct {
	surge
	limit   int
	round   *round
	base    time.Duration // zero until the first answer
	latency time.Duration // in the last round

	suspected, halved reading // in a test, the round that prompted it and the round before this one
	untested          int     // and the limit before it
	testedAt          time.Time
	strainedAt        time.Time // when a backend that a test found saturated last showed it
	easyRounds        int

	quietSince time.Time // when a request last ended, or the queue began
	quietWith  int       // the requests under way at that time
}

func newAuto(active int) *auto {
	a := &auto{quietSince: time.Now(), quietWith: active}
	a.set(max(active, fewestSlots))
	return a
}

// set starts a round with a new limit.
func (a *auto) set(limit int) {
	a.limit = min(max(limit, 1), mostSlots)
	a.round = newRound(a.limit)
}

func (a *auto) testing() bool { return a.suspected != reading{} }

func (a *auto) isSaturated(now time.Time) bool {
	return now.Sub(a.strainedAt) < max(time.Second, 8*a.latency)
}

func (a *auto) observe(slot Slot, latency time.Duration, active int, now time.Time) {
	a.quietSince, a.quietWith = now, active
	if a.base == 0 && latency > 0 {
		a.base = max(latency, instant) // the first answer met the least load
	}
	if slot.round == a.round {
		a.round.add(slot.active, latency)
	}
	if !a.round.isOver(now) {
		return
	}
	r := a.round.read()
	a.latency = r.latency
	if a.testing() {
		a.conclude(r, now)
	} else {
		a.steer(r, now)
	}
}

func (a *auto) steer(r reading, now time.Time) {
	// No queue of these requests alone could make them more than active times slower.
	if r.atMost < a.base || ratio(r.atLeast, a.base) > haste*r.active && !a.isSaturated(now) {
		a.base = r.atMost
	}
	strain := ratio(r.atLeast, a.base)
	if a.isSaturated(now) { // it no longer has the benefit of the doubt
		strain = ratio(r.latency, a.base)
	}
	switch {
	case !a.round.pressed:
		a.set(a.limit)
	case a.limit == mostSlots && a.testedAt.IsZero(): // the base may have been taken under this same load
		a.test(r)
	case strain < strained:
		gain := headroom
		a.easyRounds++
		if a.easyRounds > 1 {
			gain, a.strainedAt = haste, time.Time{}
		}
		a.set(max(a.limit+1, int(r.active*gain/max(strain, 1))))
	case !a.isSaturated(now), strain > surprising, now.Sub(a.testedAt) > max(retestAfter, 50*a.latency):
		a.test(r)
	default:
		a.strainedAt, a.easyRounds = now, 0
		a.set(a.aim(r))
	}
}

// test halves the limit for a round.
func (a *auto) test(r reading) {
	a.suspected, a.halved, a.untested = r, r, a.limit
	a.set(int(r.active / 2))
}

// conclude judges a round in which the limit was halved.
func (a *auto) conclude(r reading, now time.Time) {
	const halves, falls, boldest = 0.62, 0.87, 3
	known := math.Abs(math.Log(ratio(r.latency, a.base))) < math.Log(strained)
	if a.limit > 1 && !known && ratio(r.latency, a.halved.latency) < halves { // it may be saturated still
		a.halved = r
		a.set(a.limit / 2)
		return
	}
	slowdown := ratio(r.atLeast, a.base)
	a.base, a.testedAt, a.strainedAt, a.easyRounds = r.atMost, now, time.Time{}, 0
	switch {
	case ratio(r.atMost, a.suspected.atLeast) < falls:
		a.strainedAt = now
		a.set(a.aim(a.suspected))
	case slowdown > surprising && !a.shedding: // the same traffic now needs more slots
		a.set(int(float64(a.untested) * min(slowdown, boldest)))
	default:
		a.set(max(a.aim(a.suspected), a.untested))
	}
	a.suspected = reading{}
}

// aim returns the limit at which a backend that gave this reading would have the latency aimed at.
func (a *auto) aim(r reading) int {
	return max(fewestSlots, int(math.Round(r.active*headroom/max(ratio(r.latency, a.base), 1))))
}

// endure raises the limit while requests wait and none ends, since then there is nothing to learn
// from: the backend is new, or slow requests hold every slot. The rise slows down, in case it hangs.
func (a *auto) endure(now time.Time) {
	if quiet := now.Sub(a.quietSince) - 2*max(a.latency, instant); quiet > 0 && !a.isSaturated(now) {
		a.limit = max(a.limit, min(a.quietWith+int(2*math.Sqrt(float64(quiet/time.Millisecond))), mostSlots))
	}
}

// stretch adds a slot for a request that finds a short queue full, and reports whether it has.
func (a *auto) stretch(queue int) bool {
	if a.limit+queue >= modestBurst || a.testing() || a.isSaturated(time.Now()) {
		return false
	}
	a.limit++
	return true
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }
