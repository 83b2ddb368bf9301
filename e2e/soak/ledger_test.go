package soak

import (
	"errors"
	"fmt"
	"sync"
)

// A note is the body of a message or a job.
type note struct {
	Kind string `json:"kind"`
	N    int    `json:"n"`
	Text string `json:"text"`
}

func newNote(kind string, n int) note { return note{kind, n, fmt.Sprintf("%0500d", n)} }

type duty struct {
	consumer string
	note     note
}

// A ledger knows what weir has confirmed, and what consumers have done.
type ledger struct {
	mu                sync.Mutex
	owed, tried, done map[duty]bool
}

// newLedger expects the schedule to tick.
func newLedger() *ledger {
	return &ledger{owed: map[duty]bool{{consumer: "ticks"}: true}, tried: map[duty]bool{}, done: map[duty]bool{}}
}

func (l *ledger) confirm(n note, consumers ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, consumer := range consumers {
		l.owed[duty{consumer, n}] = true
	}
}

// work is one attempt. For every tenth note, the first fails.
func (l *ledger) work(consumer string, n note) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := duty{consumer, n}
	if n.N%10 == 1 && !l.tried[d] {
		l.tried[d] = true
		return errors.New("not this time")
	}
	l.done[d] = true
	return nil
}

func (l *ledger) outstanding() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for d := range l.owed {
		if !l.done[d] {
			return fmt.Errorf("%s %d was confirmed, and has not reached %s", d.note.Kind, d.note.N, d.consumer)
		}
	}
	return nil
}

func (l *ledger) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return fmt.Sprintf("all %d deliveries were made, %d of them after a failure", len(l.owed), len(l.tried))
}
