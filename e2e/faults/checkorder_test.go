package faults

import (
	"cmp"
	"maps"
	"slices"
)

// keysKeepOrder wants the work of one key to go one at a time, in the order in which it was written.
func (c *checker) keysKeepOrder() {
	attempts := groupBy(c.Attempts, attempt.parcel)
	keyed := filter(c.Writes, func(w write) bool { return w.Key != "" })
	for key, writes := range groupBy(keyed, func(w write) string { return w.Key }) {
		serials := slices.Sorted(maps.Keys(groupBy(writes, func(w write) int { return w.Serial })))
		for _, l := range filter(c.Terms.Lanes, func(l lane) bool { return l.Inlet == writes[0].Inlet }) {
			line := make([][]attempt, len(serials))
			for i, serial := range serials {
				line[i] = attempts[parcel{l.Name, serial}]
			}
			c.eachWaitsItsTurn(key, line)
			if c.Terms.RabbitMQ && !l.Exact {
				c.onlySuffixesReturn(key, line)
			} else {
				c.noneReturns(key, line)
			}
		}
	}
}

// eachWaitsItsTurn wants no delivery before the ack of the one in front. A line has the attempts at each of a key's
// messages or jobs.
func (c *checker) eachWaitsItsTurn(key string, line [][]attempt) {
	for i := 1; i < len(line); i++ {
		for _, a := range line[i] {
			frees := func(front attempt) bool { return front.mayBeAcked() && !a.Given.precedes(front.Settled.span) }
			if !slices.ContainsFunc(line[i-1], frees) {
				c.object("out of order", "%v, of key %s, was delivered %v, before the one in front was acked", a.parcel(), key, a.Given)
			}
		}
	}
}

// overtaken visits each attempt that was surely handed out after one at a later message, with the first such.
func (c *checker) overtaken(line [][]attempt, visit func(place int, a, later attempt)) {
	var later []attempt
	for place, attempts := range slices.Backward(line) {
		for _, a := range attempts {
			if len(later) > 0 && later[0].Given.precedes(c.given(a)) {
				visit(place, a, later[0])
			}
		}
		if later = append(later, attempts...); len(later) > 0 {
			later = []attempt{slices.MinFunc(later, func(a, b attempt) int { return cmp.Compare(a.Given.Ended, b.Given.Ended) })}
		}
	}
}

func (c *checker) noneReturns(key string, line [][]attempt) {
	c.overtaken(line, func(_ int, a, later attempt) {
		c.object("out of order", "%v, of key %s, was delivered %v, after number %d %v", a.parcel(), key, a.Given, later.Serial, later.Given)
	})
}

// onlySuffixesReturn is the weaker rule for RabbitMQ, where a crash can undo the last acks. A message may return
// after later ones, but only if a fault lies between, and then the next one must follow it again.
func (c *checker) onlySuffixesReturn(key string, line [][]attempt) {
	c.overtaken(line, func(place int, a, later attempt) {
		acked := later.Given.Began
		for _, earlier := range line[place] {
			if earlier.isAcked() && earlier.Settled.precedes(c.given(a)) {
				acked = max(acked, earlier.Settled.Began)
			}
		}
		switch {
		case !slices.ContainsFunc(c.Faults, func(f fault) bool { return span{f.Struck, f.Recovered}.overlaps(span{acked, a.Given.Ended}) }):
			c.object("out of order", "%v, of key %s, was delivered %v, after number %d %v and no fault", a.parcel(), key, a.Given, later.Serial, later.Given)
		case !slices.ContainsFunc(line[place+1], func(next attempt) bool { return !next.Given.precedes(c.given(a)) }):
			c.object("out of order", "%v, of key %s, has returned %v, and the next has not followed it", a.parcel(), key, a.Given)
		}
	})
}
