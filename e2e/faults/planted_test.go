package faults

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"
)

// A sketch is a history that is written by hand, with times in milliseconds.
type sketch struct{ history }

func during(began, ended int) span {
	return span{time.Duration(began) * time.Millisecond, time.Duration(ended) * time.Millisecond}
}

func on(node string, began, ended, status int) call {
	return call{span: during(began, ended), Node: node, Status: status}
}

// newSketch has a lane of each kind with an inlet of its own name.
func newSketch() *sketch {
	s := &sketch{history{Start: time.Unix(1000, 0), Terms: terms{Tick: time.Second, Lanes: slices.Clone(lanes)}}}
	for i, l := range lanes {
		s.Terms.Lanes[i].Inlet = l.Name
	}
	return s
}

// write confirms some serials at the very start.
func (s *sketch) write(inlet, key string, serials ...int) {
	for _, serial := range serials {
		s.Writes = append(s.Writes, write{call: on("a", 0, 1, 201), Inlet: inlet, Key: key, Serial: serial, ID: fmt.Sprint(serial)})
	}
}

// deliver adds a pull of 10 ms, and 10 ms later an ack of 10 ms.
func (s *sketch) deliver(lane string, serial, at, ackStatus int) *attempt {
	s.Attempts = append(s.Attempts, attempt{
		Number: len(s.Attempts) + 1, Lane: lane, Serial: serial, ID: fmt.Sprint(serial),
		Given: on("a", at, at+10, 200), Verdict: ack, Settled: on("b", at+20, at+30, ackStatus),
	})
	return &s.Attempts[len(s.Attempts)-1]
}

// line writes three messages with a key, and delivers these, one every 100 ms.
func (s *sketch) line(lane string, serials ...int) {
	s.write(lane, "k", 1, 2, 3)
	for i, serial := range serials {
		s.deliver(lane, serial, 100*(i+1), 200)
	}
}

// job has job 1 run once for each status of an ack, and end with the result of one of these attempts.
func (s *sketch) job(queue string, result int, statuses ...int) {
	s.write(queue, "", 1)
	for i, status := range statuses {
		s.deliver(queue, 1, 100*(i+1), status)
	}
	s.Records = []record{{ID: "1", Queue: queue, State: "succeeded", Result: result}}
}

// finishSeen has a listing show the result of the first attempt.
func (s *sketch) finishSeen(at int) {
	s.Finishes = append(s.Finishes, record{call: on("c", at, at+1, 200), ID: "1", Queue: s.Records[0].Queue, Result: 1})
}

// spaced delivers ten messages.
func (s *sketch) spaced(lane string, gap, ackStatus int) {
	for i := range 10 {
		s.write(lane, "", i+1)
		s.deliver(lane, i+1, 100+i*gap, ackStatus)
	}
}

func (s *sketch) ticksAt(times ...int) {
	for _, at := range times {
		s.Records = append(s.Records, record{Queue: ticks, Created: s.Start.Add(during(at, at).Began)})
	}
}

// stale has node a answer a purge at 10 ms, node b report at some time, and a node serve the old page at 9 s.
func (s *sketch) stale(reader string, purgeStatus, reported int, caughtUp bool) {
	s.Purges = []purge{{call: on("a", 0, 10, purgeStatus), Page: 1, Version: 1}}
	s.Reports = []report{{call: on("b", reported, reported+1, 200), CaughtUp: caughtUp}}
	s.Reads = []read{{call: on(reader, 9000, 9001, 200), Page: 1}}
}

func (s *sketch) staleByEvent(done int) {
	s.stale("b", 201, 8000, true)
	s.Purges[0].ByEvent, s.Reports = true, append(s.Reports, report{call: on("c", done, done+1, 200), EventsDone: true})
}

func (s *sketch) fault(began, ended int, minority ...string) {
	at := during(began, ended)
	s.Faults = append(s.Faults, fault{span: at, Struck: at.Began, Healed: at.Ended, Recovered: at.Ended, Minority: minority})
}

func (s *sketch) pause(node string, began, ended int) {
	s.Halts = append(s.Halts, halt{during(began, ended), node, true})
}

func (s *sketch) onRabbitMQ(crash int, serials ...int) {
	s.Terms.RabbitMQ = true
	s.fault(crash, crash+10)
	s.line("plain", serials...)
}

// planted has, for each rule, histories that break it and no other. Those under no rule come as near as is allowed.
var planted = map[string]map[string]func(*sketch){
	"lost": {
		"confirmed and never delivered": func(s *sketch) { s.write("plain", "", 1) },
		"in one of two groups":          func(s *sketch) { s.Terms.Lanes[1].Inlet = "plain"; s.line("plain", 1, 2, 3) },
		"after a stale ack":             func(s *sketch) { s.write("plain", "", 1); s.deliver("plain", 1, 100, 409) },
		"after a nack":                  func(s *sketch) { s.write("plain", "", 1); s.deliver("plain", 1, 100, 200).Verdict = nack },
		"a job":                         func(s *sketch) { s.write("worked", "", 1) },
		"delivered, though open":        func(s *sketch) { s.write("plain", "", 1); s.Writes[0].Status = 0; s.deliver("plain", 1, 100, 409) },
	},
	"invented": {
		"never written":    func(s *sketch) { s.deliver("plain", 1, 100, 200) },
		"in another group": func(s *sketch) { s.line("plain", 1, 2, 3); s.deliver("exact", 1, 100, 200) },
	},
	"stored twice": {
		"new again": func(s *sketch) { s.line("plain", 1, 2, 3); s.write("plain", "k", 1) },
		"two ids":   func(s *sketch) { s.line("plain", 1, 2, 3); s.Attempts[0].ID = "other" },
		"two times": func(s *sketch) {
			s.line("plain", 1, 1, 2, 3)
			s.Attempts[0].Published, s.Attempts[1].Published = time.Unix(1, 0), time.Unix(2, 0)
		},
	},
	"run again": {
		"after its ack":             func(s *sketch) { s.job("worked", 1, 200, 409) },
		"after its record":          func(s *sketch) { s.job("called", 1, 0, 0); s.finishSeen(150) },
		"with another node paused":  func(s *sketch) { s.job("called", 1, 0, 0); s.finishSeen(150); s.pause("b", 140, 190) },
		"pulled from a paused node": func(s *sketch) { s.job("worked", 1, 200, 409); s.pause("a", 110, 190) },
		"with QoS 2":                func(s *sketch) { s.line("exact", 1, 1, 2, 3) },
		"two acks at once":          func(s *sketch) { s.line("exact", 1, 2, 3); s.deliver("exact", 3, 300, 200) },
	},
	"wrong record": {
		"missing":                 func(s *sketch) { s.job("worked", 1, 200); s.Records = nil },
		"queued":                  func(s *sketch) { s.job("worked", 1, 200); s.Records[0].State = "queued" },
		"a stale attempt's":       func(s *sketch) { s.job("worked", 1, 409, 0) },
		"not the confirmed ack's": func(s *sketch) { s.job("worked", 1, 503, 200) },
		"changed":                 func(s *sketch) { s.job("called", 2, 0, 0); s.finishSeen(500) },
	},
	"out of order": {
		"swapped":                func(s *sketch) { s.line("plain", 1, 3, 2) },
		"back after a later one": func(s *sketch) { s.fault(250, 260); s.line("plain", 1, 2, 1, 2, 3) },
		"two at a time":          func(s *sketch) { s.line("plain", 1, 2, 3); s.Attempts[0].Settled.span = during(215, 220) },
		"past a nack": func(s *sketch) {
			s.line("plain", 1, 2, 3)
			s.deliver("plain", 1, 205, 200)
			s.Attempts[0].Verdict = nack
		},
		"RabbitMQ, swapped":           func(s *sketch) { s.onRabbitMQ(150, 1, 3, 2, 3) },
		"RabbitMQ, with no crash":     func(s *sketch) { s.onRabbitMQ(50, 1, 2, 3, 2, 3) },
		"RabbitMQ, no whole suffix":   func(s *sketch) { s.onRabbitMQ(350, 1, 2, 3, 1, 3) },
		"RabbitMQ, a suffix swapped":  func(s *sketch) { s.onRabbitMQ(350, 1, 2, 3, 2, 1, 3) },
		"RabbitMQ, twice for a crash": func(s *sketch) { s.onRabbitMQ(350, 1, 2, 3, 2, 3, 2, 3) },
	},
	"too fast":         {"at twice the rate": func(s *sketch) { s.spaced("paced", 20, 200) }},
	"too many at once": {"three": func(s *sketch) { s.spaced("narrow", 4, 200) }},
	"tick repeated":    {"once": func(s *sketch) { s.ticksAt(1001, 2001, 3001, 4001, 5001, 5002, 6001) }},
	"purged copy served": {
		"by the node itself":     func(s *sketch) { s.stale("a", 200, 0, false) },
		"after its own 503":      func(s *sketch) { s.stale("a", 503, 0, false) },
		"after catching up":      func(s *sketch) { s.stale("b", 200, 3100, true) },
		"after an event is done": func(s *sketch) { s.staleByEvent(2000) },
	},
	"read failed": {
		"with a 503":   func(s *sketch) { s.pause("a", 0, 100); s.Reads = []read{{call: on("a", 10, 20, 503)}} },
		"with silence": func(s *sketch) { s.pause("b", 0, 100); s.Reads = []read{{call: on("a", 10, 20, 0)}} },
	},
	"minority confirmed": {
		"a message":   func(s *sketch) { s.fault(0, 50, "a"); s.line("plain", 1, 2, 3) },
		"a purge":     func(s *sketch) { s.fault(0, 50, "a"); s.stale("b", 200, 0, false) },
		"a job's ack": func(s *sketch) { s.fault(50, 500, "b"); s.job("worked", 1, 200) },
	},
	"surprise": {"an exit": func(s *sketch) { s.Surprises = []string{"a has exited by itself"} }},
	"": {
		"an open write is never delivered": func(s *sketch) { s.write("plain", "", 1); s.Writes[0].Status = http.StatusServiceUnavailable },
		"an open ack is the last":          func(s *sketch) { s.write("plain", "", 1); s.deliver("plain", 1, 100, 0) },
		"a repeat is a duplicate":          func(s *sketch) { s.line("plain", 1, 2, 3); s.write("plain", "k", 1); s.Writes[3].Duplicate = true },
		"an ack with QoS 1 is undone":      func(s *sketch) { s.line("plain", 1, 1, 2, 3, 3) },
		"a job runs after an open ack":     func(s *sketch) { s.job("worked", 2, 503, 200) },
		"an open ack lands late":           func(s *sketch) { s.job("worked", 1, 0, 409) },
		"a slow pull brings a finished job": func(s *sketch) {
			s.job("worked", 1, 200, 409)
			s.Attempts[1].Given.span = during(50, 210)
		},
		"a push outlasts a pause":        func(s *sketch) { s.job("called", 1, 0, 0); s.finishSeen(150); s.pause("a", 140, 190) },
		"a slow pull brings an old one":  func(s *sketch) { s.line("plain", 1, 2, 3, 1); s.Attempts[3].Given.span = during(50, 410) },
		"the next outruns the ack's 200": func(s *sketch) { s.line("plain", 1, 2, 3); s.Attempts[0].Settled.span = during(120, 900) },
		"a suffix returns from RabbitMQ": func(s *sketch) { s.onRabbitMQ(350, 1, 2, 3, 1, 2, 3) },
		"at the rate":                    func(s *sketch) { s.spaced("paced", 40, 200) },
		"slow pulls end together": func(s *sketch) {
			s.spaced("paced", 40, 200)
			for i := range s.Attempts {
				s.Attempts[i].Given.Ended = time.Second
			}
		},
		"two at once":                    func(s *sketch) { s.spaced("narrow", 5, 200) },
		"leases that may have ended":     func(s *sketch) { s.spaced("narrow", 1, 503) },
		"ticks are missed, and one late": func(s *sketch) { s.ticksAt(1001, 2001, 3001, 4001, 9500, 9600, 10001) },
		"a node has not caught up":       func(s *sketch) { s.stale("b", 200, 3100, false) },
		"a node had caught up before":    func(s *sketch) { s.stale("b", 200, 2000, true) },
		"a node catches up later":        func(s *sketch) { s.stale("b", 200, 9001, true) },
		"a purge is not stored":          func(s *sketch) { s.stale("b", 503, 3100, true) },
		"a purge has no answer":          func(s *sketch) { s.stale("a", 0, 0, false) },
		"an event is done late":          func(s *sketch) { s.staleByEvent(7000) },
		"a paused node is silent":        func(s *sketch) { s.pause("a", 0, 100); s.Reads = []read{{call: on("a", 10, 20, 0)}} },
		"a write straddles the healing":  func(s *sketch) { s.fault(0, 5, "a"); s.stale("b", 200, 0, false) },
	},
}

func TestCheckerFindsWhatIsPlantedAndNothingElse(t *testing.T) {
	for rule, histories := range planted {
		for name, plant := range histories {
			s := newSketch()
			plant(s)
			found := groupBy(check(s.history), func(v violation) string { return v.rule })
			if got := slices.Collect(maps.Keys(found)); rule == "" && len(got) > 0 || rule != "" && !slices.Equal(got, []string{rule}) {
				t.Errorf("%s: want %q, got %v", name, rule, found)
			}
		}
	}
}

func TestFiguresAreTheWorstOfAnyNodeAndKindOfWrite(t *testing.T) {
	s := newSketch()
	s.fault(100, 900, "b")
	for _, at := range []int{150, 850} {
		s.Writes = append(s.Writes, write{call: on("a", at, at, 201), Inlet: "plain"}, write{call: on("a", at, at, 201), Inlet: "worked"})
		s.Purges = append(s.Purges, purge{call: on("a", at, at, 200)})
	}
	s.Writes = append(s.Writes, write{call: on("a", 500, 500, 201), Inlet: "plain"}, write{call: on("a", 500, 500, 503), Inlet: "worked"},
		write{call: on("b", 0, 300, 503)}, write{call: on("b", 600, 2000, 201)})
	stall, refusal := s.longestStall([]string{"a"}, allWrites, s.Faults[0].span), s.slowestRefusal(s.Faults[0])
	if stall != 700*time.Millisecond || refusal != 300*time.Millisecond {
		t.Errorf("the longest stall is %v, and the slowest refusal %v", stall, refusal)
	}
}
