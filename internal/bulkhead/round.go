package bulkhead

import (
	"math"
	"time"
)

const (
	fewestSamples = 12
	straggling    = 2 // times the others' latency
	// Below instant, differences in latency say more about the scheduler than about the backend.
	instant = 2 * time.Millisecond
)

// A round samples the latency under one limit. Its members are chosen as they start, since those that
// end first are the fast ones. It gives up on the last quarter of them if they are stragglers.
type round struct {
	size, members int
	joinedAt      time.Time // when the last did
	pressed       bool      // a request found no slot

	samples       float64
	active        float64 // the sum over the samples, as are these of their latencies' logarithms
	logs, squares float64
}

// A reading is the result of a round. Its latency is a geometric mean, which a few slow requests do not
// sway, and the truth is very likely between atLeast and atMost.
type reading struct {
	active                   float64
	atLeast, latency, atMost time.Duration
}

func newRound(limit int) *round { return &round{size: max(fewestSamples, limit)} }

// join returns the round if it has room for another member, or else nil.
func (r *round) join() *round {
	if r.members == r.size {
		return nil
	}
	r.members, r.joinedAt = r.members+1, time.Now()
	return r
}

// add records a member that has ended. One without a latency makes room for another.
func (r *round) add(active int, latency time.Duration) {
	if latency <= 0 {
		r.members--
		return
	}
	log := math.Log(float64(max(latency, instant)))
	r.samples, r.active, r.logs, r.squares = r.samples+1, r.active+float64(active), r.logs+log, r.squares+log*log
}

func (r *round) isOver(now time.Time) bool {
	size := float64(r.size)
	return r.samples == size || r.samples >= 0.75*size && now.Sub(r.joinedAt) > straggling*r.read().latency
}

func (r *round) read() reading {
	mean := r.logs / r.samples
	doubt := 2 * math.Sqrt(max(r.squares/r.samples-mean*mean, 0)/r.samples)
	at := func(log float64) time.Duration { return time.Duration(math.Exp(log)) }
	return reading{r.active / r.samples, at(mean - doubt), at(mean), at(mean + doubt)}
}
