package faults

import (
	"fmt"
	"net/http"
	"slices"
	"time"
)

// A violation is a broken promise.
type violation struct{ rule, detail string }

type checker struct {
	history
	violations []violation
}

// check returns the promises that a history breaks. It takes a call to act at any instant of its span, and one that
// is open at any later one or never, and objects only if no such choice explains what was seen.
func check(h history) []violation {
	c := &checker{history: h}
	for _, rule := range []func(){
		c.nothingIsLost, c.nothingIsInvented, c.nothingIsStoredTwice, c.acksAreFinal, c.recordsAreTrue,
		c.keysKeepOrder, c.ratesHold, c.concurrencyHolds, c.ticksHaveOneJob,
		c.purgedIsGone, c.readsGoOn, c.minoritiesRefuse,
	} {
		rule()
	}
	for _, surprise := range h.Surprises {
		c.object("surprise", "%s", surprise)
	}
	return c.violations
}

func (c *checker) object(rule, format string, args ...any) {
	c.violations = append(c.violations, violation{rule, fmt.Sprintf(format, args...)})
}

// A parcel is one lane's copy of what was written.
type parcel struct {
	lane   string
	serial int
}

func (a attempt) parcel() parcel { return parcel{a.Lane, a.Serial} }

func (p parcel) String() string { return fmt.Sprintf("number %d in %s", p.serial, p.lane) }

// nothingIsLost wants an ack for all that was confirmed or delivered. To be delivered is not enough, since work can
// be lost while it waits for a retry.
func (c *checker) nothingIsLost() {
	attempts, owed := groupBy(c.Attempts, attempt.parcel), map[parcel]string{}
	for _, a := range c.Attempts {
		if a.Serial != 0 {
			owed[a.parcel()] = fmt.Sprint("delivered ", a.Given)
		}
	}
	for _, w := range c.Writes {
		for _, l := range c.Terms.Lanes {
			if w.ok() && l.Inlet == w.Inlet {
				owed[parcel{l.Name, w.Serial}] = fmt.Sprint("confirmed ", w.call)
			}
		}
	}
	for p, why := range owed {
		if !slices.ContainsFunc(attempts[p], attempt.mayBeAcked) {
			c.object("lost", "%v, %s, has had %d attempts and no ack", p, why, len(attempts[p]))
		}
	}
}

func (c *checker) writesBySerial() map[int][]write {
	return groupBy(c.Writes, func(w write) int { return w.Serial })
}

func (c *checker) nothingIsInvented() {
	writes := c.writesBySerial()
	for _, a := range c.Attempts {
		explains := func(w write) bool { return w.Inlet == c.Terms.lane(a.Lane).Inlet && !a.Given.precedes(w.span) }
		if a.Lane != ticks && !slices.ContainsFunc(writes[a.Serial], explains) {
			c.object("invented", "%v was delivered %v, and nobody had written it", a.parcel(), a.Given)
		}
	}
}

func (c *checker) nothingIsStoredTwice() {
	attempts := groupBy(c.Attempts, func(a attempt) int { return a.Serial })
	for serial, writes := range c.writesBySerial() {
		ids, times, news := map[string]bool{}, map[int64]bool{}, 0
		for _, w := range filter(writes, write.ok) {
			ids[w.ID] = true
			if !w.Duplicate {
				news++
			}
		}
		for _, a := range attempts[serial] {
			ids[a.ID] = true
			if !a.Published.IsZero() {
				times[a.Published.UnixNano()] = true
			}
		}
		if len(ids) > 1 || len(times) > 1 || news > 1 {
			c.object("stored twice", "number %d of %s, first written %v, has %d ids and %d times of publishing, and was confirmed as new %d times",
				serial, writes[0].Inlet, writes[0].call, len(ids), len(times), news)
		}
	}
}

// pushTransit is how long after a pause a push may arrive that was handed out before it.
const pushTransit = time.Second

// given returns when weir has handed out an attempt. No sender can take back a push that it was about to write when
// it was paused.
func (c *checker) given(a attempt) span {
	given := a.Given.span
	for _, h := range c.Halts {
		if h.Paused && h.Node == a.Given.Node && c.Terms.lane(a.Lane).Pushed && a.Given.within(span{h.Began, h.Ended + pushTransit}) {
			given.Began = min(given.Began, h.Began)
		}
	}
	return given
}

// acksAreFinal holds for jobs and QoS 2. A pushed job is known to have finished only by its record.
func (c *checker) acksAreFinal() {
	type work struct{ lane, id string }
	finishes := groupBy(c.Finishes, func(r record) work { return work{r.Queue, r.ID} })
	for w, attempts := range groupBy(c.Attempts, func(a attempt) work { return work{a.Lane, a.ID} }) {
		if !c.Terms.lane(w.lane).Exact {
			continue
		}
		var ends []call
		for _, a := range filter(attempts, attempt.isAcked) {
			ends = append(ends, a.Settled)
		}
		if len(ends) > 1 {
			c.object("run again", "%v has finished twice: %v", attempts[0].parcel(), ends)
			continue
		}
		for _, r := range finishes[w] {
			ends = append(ends, r.call)
		}
		for _, a := range attempts {
			if i := slices.IndexFunc(ends, func(end call) bool { return end.precedes(c.given(a)) }); i >= 0 {
				c.object("run again", "%v had finished %v, and was delivered %v", a.parcel(), ends[i], a.Given)
			}
		}
	}
}

// recordsAreTrue wants each job to end with one result, which is that of the attempt that has finished it.
func (c *checker) recordsAreTrue() {
	byID := func(r record) string { return r.ID }
	records, finishes := groupBy(c.Records, byID), groupBy(c.Finishes, byID)
	jobs := filter(c.Attempts, func(a attempt) bool { return c.Terms.lane(a.Lane).IsQueue })
	for id, attempts := range groupBy(jobs, func(a attempt) string { return a.ID }) {
		if len(records[id]) != 1 || records[id][0].State != "succeeded" {
			if attempts[0].Lane != ticks || len(finishes[id]) > 0 { // ticks go on to the end
				c.object("wrong record", "%v, job %s, ends with the records %+v", attempts[0].parcel(), id, records[id])
			}
			continue
		}
		result := records[id][0].Result
		if !slices.ContainsFunc(attempts, func(a attempt) bool { return a.Number == result && a.mayBeAcked() }) ||
			slices.ContainsFunc(attempts, func(a attempt) bool { return a.Number != result && a.isAcked() }) ||
			slices.ContainsFunc(finishes[id], func(r record) bool { return r.Result != result }) {
			c.object("wrong record", "%v, job %s, ends with the result of attempt %d, which is not what had finished it", attempts[0].parcel(), id, result)
		}
	}
}

// readsGoOn wants an answer to each read from a node that runs.
func (c *checker) readsGoOn() {
	for _, r := range c.Reads {
		excuses := func(h halt) bool { return r.Status == 0 && h.Node == r.Node && h.overlaps(r.span) }
		if r.Status != http.StatusOK && !slices.ContainsFunc(c.Halts, excuses) {
			c.object("read failed", "page %d, %v: %d %s", r.Page, r.call, r.Status, r.Error)
		}
	}
}

// quorumWrites returns the calls that cannot succeed without a majority of the nodes. A duplicate may be known by heart.
func (h history) quorumWrites() (calls []call) {
	for _, w := range h.Writes {
		if !w.Duplicate && (!h.Terms.RabbitMQ || h.Terms.isQueue(w.Inlet)) {
			calls = append(calls, w.call)
		}
	}
	for _, p := range h.Purges {
		if !p.ByEvent || !h.Terms.RabbitMQ {
			calls = append(calls, p.call)
		}
	}
	for _, a := range h.Attempts {
		if l := h.Terms.lane(a.Lane); a.Verdict == ack && l.IsQueue && !l.Pushed {
			calls = append(calls, a.Settled)
		}
	}
	return calls
}

func (c *checker) minoritiesRefuse() {
	for _, w := range filter(c.quorumWrites(), call.ok) {
		for _, f := range c.Faults {
			if w.within(f.span) && slices.Contains(f.Minority, w.Node) {
				c.object("minority confirmed", "a write got %d, %v, during %q, %v", w.Status, w, f.Kind, f.span)
			}
		}
	}
}
