// Package clock tells the time at half the cost of time.Now, by reading the wall clock once a second
// and only the monotonic clock in between.
package clock

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"
)

// A second is one second of the wall clock, from the moment at which it was first read.
type second struct {
	read time.Time
	left time.Duration
	date string
}

var current atomic.Pointer[second]

func read() (*second, time.Duration) {
	if s := current.Load(); s != nil {
		if since := time.Since(s.read); since >= 0 && since < s.left {
			return s, since
		}
	}
	now := time.Now()
	s := &second{now, time.Second - time.Duration(now.Nanosecond()), now.UTC().Format(http.TimeFormat)}
	current.Store(s)
	return s, 0
}

// Now returns the current time.
func Now() time.Time {
	s, since := read()
	return s.read.Add(since)
}

// Date returns the current time as the value of a Date field.
func Date() string {
	s, _ := read()
	return s.date
}

// Sleep waits for d, or until it is woken; wake may be nil. It reports whether ctx goes on.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	case <-wake:
	}
	return ctx.Err() == nil
}

// Nudge wakes whoever waits on a channel with room for one, now or when they next do.
func Nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
