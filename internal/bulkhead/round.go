package bulkhead

import (
	"math"
	"time"
)

const (
	fewestSamples = 16
	// Below instant, differences in latency say more about the scheduler than about the backend.
	instant = 2 * time.Millisecond
)

// A round samples the latency under one limit. Its members are chosen as they start, since those that
// end first are the fast ones, and it does not wait for the slowest quarter.
type round struct {
	size, members int
	pressed       bool // a request found no slot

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

func newRound(limit int) *round { return &round{size: max(fewestSamples, limit/2)} }

// join returns the round if it has room for another member, or else nil.
func (r *round) join() *round {
	if r.members == r.size {
		return nil
	}
	r.members++
	return r
}

// add reports whether the round is over. A member without a latency makes room for another.
func (r *round) add(active int, latency time.Duration) (over bool) {
	if latency <= 0 {
		r.members--
		return false
	}
	log := math.Log(float64(max(latency, instant)))
	r.samples, r.active, r.logs, r.squares = r.samples+1, r.active+float64(active), r.logs+log, r.squares+log*log
	return r.samples >= 0.75*float64(r.size)
}

func (r *round) read() reading {
	mean := r.logs / r.samples
	doubt := 2 * math.Sqrt(max(r.squares/r.samples-mean*mean, 0)/r.samples)
	at := func(log float64) time.Duration { return time.Duration(math.Exp(log)) }
	return reading{r.active / r.samples, at(mean - doubt), at(mean), at(mean + doubt)}
}
