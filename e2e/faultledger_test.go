package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A faultLedger is the history of a run as its clients have seen it. Messages are known by a serial number.
type faultLedger struct {
	mu       sync.Mutex
	messages []faultEntry
	events   []faultEvent // in the order in which clients saw them
}

type faultEntry struct{ topic, key string }

type faultEvent struct {
	kind   faultKind
	serial int
	group  string
	id     string
	// published tells apart two stored messages that have one id.
	published time.Time
	// asked is the length of the history when a delivery was asked for.
	asked int
}

type faultKind uint8

const (
	faultConfirmed faultKind = iota // as new
	faultDuplicate                  // confirmed as a duplicate
	faultDelivered
	faultAcked
	faultMaybeAcked // the ack had no answer, or a 503
)

// add returns a new message's serial number.
func (l *faultLedger) add(topic, key string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.messages = append(l.messages, faultEntry{topic, key})
	return len(l.messages) - 1
}

func (l *faultLedger) record(e faultEvent) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, e)
}

func (l *faultLedger) now() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.events)
}

func (l *faultLedger) count(kind faultKind) (n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.events {
		if e.kind == kind {
			n++
		}
	}
	return n
}

// A faultCopy is one group's copy of a message.
type faultCopy struct {
	group  string
	serial int
}

// check returns the broken promises in the history of a bus that has been drained.
func (l *faultLedger) check() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Concat(l.losses(), l.doubles(), l.disorders(), l.repeats())
}

// losses are the copies that no consumer has acked, of messages that were confirmed or that any group has seen.
// To have been delivered is not enough, since a message can be lost while it waits for a retry.
func (l *faultLedger) losses() (faults []string) {
	stored, done := make([]bool, len(l.messages)), map[faultCopy]bool{}
	for _, e := range l.events {
		if stored[e.serial] = true; e.kind == faultAcked || e.kind == faultMaybeAcked {
			done[faultCopy{e.group, e.serial}] = true
		}
	}
	for serial, m := range l.messages {
		for _, group := range faultAudiences[m.topic] {
			if stored[serial] && !done[faultCopy{group, serial}] {
				faults = append(faults, fmt.Sprintf("lost: message %d on %s, in group %s", serial, m.topic, group))
			}
		}
	}
	return faults
}

// doubles are the messages that were stored twice. Publishers repeat only those that have an idempotency key.
func (l *faultLedger) doubles() (faults []string) {
	type known struct {
		id, forwardedID string
		published       time.Time
		confirmed       bool
	}
	all := make([]known, len(l.messages))
	for _, e := range l.events {
		k := &all[e.serial]
		if e.kind > faultDelivered {
			continue
		}
		id := &k.id
		if e.group == faultForwarded {
			id = &k.forwardedID
		} else if !e.published.IsZero() {
			if !k.published.IsZero() && !k.published.Equal(e.published) {
				faults = append(faults, fmt.Sprintf("stored twice: message %d, at %v and %v", e.serial, k.published, e.published))
			}
			k.published = e.published
		}
		if *id != "" && *id != e.id {
			faults = append(faults, fmt.Sprintf("second id: message %d is %s and %s", e.serial, *id, e.id))
		}
		if e.kind == faultConfirmed && k.confirmed {
			faults = append(faults, fmt.Sprintf("key forgotten: message %d was confirmed as new again", e.serial))
		}
		*id, k.confirmed = e.id, k.confirmed || e.kind != faultDelivered
	}
	return faults
}

// disorders are first deliveries after that of a later message with the same key. A key has one publisher, who
// waits for each answer.
func (l *faultLedger) disorders() (faults []string) {
	seen, latest := map[faultCopy]bool{}, map[[2]string]int{}
	for _, e := range l.events {
		c, line := faultCopy{e.group, e.serial}, [2]string{e.group, l.messages[e.serial].key}
		if e.kind != faultDelivered || line[1] == "" || e.group == faultExpiring || seen[c] {
			continue
		}
		if e.serial < latest[line] {
			faults = append(faults, fmt.Sprintf("out of order: message %d after %d, with key %s in group %s", e.serial, latest[line], line[1], e.group))
		}
		seen[c], latest[line] = true, max(e.serial, latest[line])
	}
	return faults
}

// repeats are deliveries with QoS 2 after a confirmed ack.
func (l *faultLedger) repeats() (faults []string) {
	acked := map[faultCopy]int{}
	for at, e := range l.events {
		if e.group != faultExact && e.group != faultForwarded {
			continue
		}
		c := faultCopy{e.group, e.serial}
		if first, ok := acked[c]; ok && (e.kind == faultAcked || e.kind == faultDelivered && e.asked > first) {
			faults = append(faults, fmt.Sprintf("delivered after its ack: message %d, in group %s", e.serial, e.group))
		} else if e.kind == faultAcked {
			acked[c] = at
		}
	}
	return faults
}

func TestFaultCheckerFindsEachBrokenPromise(t *testing.T) {
	t.Parallel()
	history := func() *faultLedger {
		l := &faultLedger{}
		for _, id := range []string{"a", "b"} {
			serial := l.add("pay.made", "k")
			l.record(faultEvent{kind: faultConfirmed, serial: serial, id: id})
			for _, group := range faultAudiences["pay.made"] {
				l.record(faultEvent{kind: faultDelivered, serial: serial, group: group, id: id, published: time.Unix(1, 0), asked: l.now()})
				l.record(faultEvent{kind: faultAcked, serial: serial, group: group})
			}
		}
		return l
	}
	if faults := history().check(); len(faults) > 0 {
		t.Fatalf("a sound history has faults: %q", faults)
	}
	for want, plant := range map[string]func(l *faultLedger){
		"lost":          func(l *faultLedger) { l.events = l.events[:len(l.events)-1] },
		"second id":     func(l *faultLedger) { l.record(faultEvent{kind: faultDuplicate, id: "c"}) },
		"key forgotten": func(l *faultLedger) { l.record(faultEvent{kind: faultConfirmed, id: "a"}) },
		"stored twice": func(l *faultLedger) {
			l.record(faultEvent{kind: faultDelivered, group: "all", id: "a", published: time.Unix(2, 0)})
		},
		"out of order": func(l *faultLedger) { l.events = slices.Concat(l.events[len(l.events)/2:], l.events[:len(l.events)/2]) },
		"delivered after its ack": func(l *faultLedger) {
			l.record(faultEvent{kind: faultDelivered, group: faultExact, id: "a", asked: l.now()})
		},
	} {
		l := history()
		plant(l)
		if faults := l.check(); len(faults) == 0 || slices.ContainsFunc(faults, func(f string) bool { return !strings.HasPrefix(f, want) }) {
			t.Errorf("want %q, got %q", want, faults)
		}
	}
}
