package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
)

const stallTimeout = time.Minute

var errWrongMessages = errors.New("the messages that arrived are not those that were published")

// A tally checks that a group gets each of its messages once, and whole.
type tally struct {
	size    int
	want    int64
	wantSum uint64
	arrived func(seq int) // Called for each message, if it is not nil.

	count atomic.Int64
	sum   atomic.Uint64 // Of scrambled numbers, so that losses and repeats cannot cancel out.
	full  chan struct{}
}

// newTally expects every step-th number from first up to end.
func newTally(size, first, end, step int) *tally {
	t := &tally{size: size, full: make(chan struct{})}
	for seq := first; seq < end; seq += step {
		t.want++
		t.wantSum += scramble(seq)
	}
	if t.want == 0 {
		close(t.full)
	}
	return t
}

func (t *tally) add(body []byte) {
	// A body that is cut or has no number is counted but not summed, which verify then reports.
	if seq := int(gjson.GetBytes(body, seqField).Int()) - firstSeq; seq >= 0 && len(body) == t.size {
		t.sum.Add(scramble(seq))
		if t.arrived != nil {
			t.arrived(seq)
		}
	}
	if t.count.Add(1) == t.want {
		close(t.full)
	}
}

// await returns once enough messages have arrived, and fails if they stop coming.
func (t *tally) await(ctx context.Context) error {
	for {
		before := t.count.Load()
		select {
		case <-t.full:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(stallTimeout):
			if t.count.Load() == before {
				return fmt.Errorf("%d of %d messages arrived, and then none for %s", before, t.want, stallTimeout)
			}
		}
	}
}

func (t *tally) verify() error {
	if count := t.count.Load(); count != t.want || t.sum.Load() != t.wantSum {
		return fmt.Errorf("%w: %d for %d", errWrongMessages, count, t.want)
	}
	return nil
}
