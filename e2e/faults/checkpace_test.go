package faults

import (
	"cmp"
	"slices"
	"time"
)

func (c *checker) attemptsIn(l lane) []attempt {
	return filter(c.Attempts, func(a attempt) bool { return a.Lane == l.Name })
}

// paceSlack is how far weir lets a pace catch up after a late timer.
const paceSlack = 10 * time.Millisecond

// ratesHold wants no stretch of time to hold more whole pulls than fit into it, evenly spaced.
func (c *checker) ratesHold() {
	for _, l := range filter(c.Terms.Lanes, func(l lane) bool { return l.Rate > 0 }) {
		attempts := c.attemptsIn(l)
		slices.SortFunc(attempts, func(a, b attempt) int { return cmp.Compare(a.Given.Ended, b.Given.Ended) })
		for _, first := range attempts {
			count := 0
			for _, last := range attempts {
				stretch := span{first.Given.Began, last.Given.Ended}
				if !last.Given.within(stretch) {
					continue
				}
				count++
				if time.Duration(count-1)*time.Second/time.Duration(l.Rate) > stretch.Ended-stretch.Began+paceSlack {
					c.object("too fast", "%s has given out %d in %v, at a rate of %d/s", l.Name, count, stretch, l.Rate)
					break
				}
			}
		}
	}
}

// concurrencyHolds counts the leases that are sure: from the end of a pull to the start of a call that has settled it.
func (c *checker) concurrencyHolds() {
	for _, l := range filter(c.Terms.Lanes, func(l lane) bool { return l.Concurrency > 0 }) {
		leases := filter(c.attemptsIn(l), func(a attempt) bool { return a.Settled.ok() })
		for _, a := range leases {
			at := a.Given.Ended
			if held := filter(leases, func(b attempt) bool { return b.Given.Ended <= at && at < b.Settled.Began }); len(held) > l.Concurrency {
				c.object("too many at once", "%s has %d leases after the pull %v, and may have %d", l.Name, len(held), a.Given, l.Concurrency)
			}
		}
	}
}

// tickOf returns the number of the last tick by a time.
func (t terms) tickOf(at time.Time) int64 { return at.UnixNano() / int64(t.Tick) }

// ticksHaveOneJob gives each job the latest tick that is free. A record does not name its tick, and a job that is slow
// to be stored is created after the next one is due. But that does not befall many in a row, whereas a second job for
// one tick displaces all before it.
func (c *checker) ticksHaveOneJob() {
	const mostLate = 3
	jobs := filter(c.Records, func(r record) bool { return r.Queue == ticks })
	slices.SortFunc(jobs, func(a, b record) int { return b.Created.Compare(a.Created) })
	var taken int64
	for i, late := 0, 0; i < len(jobs); i++ {
		if tick := c.Terms.tickOf(jobs[i].Created); i == 0 || tick < taken {
			taken, late = tick, 0
		} else if taken, late = taken-1, late+1; late == mostLate+1 {
			extra := jobs[i-mostLate]
			c.object("tick repeated", "job %s, created at %.3fs, has no tick of its own", extra.ID, extra.Created.Sub(c.Start).Seconds())
		}
	}
}
