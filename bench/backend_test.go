package main

import (
	"testing"
	"time"
)

func TestWorkQueuesBehindBusyWorkersAndSavesNoIdleTime(t *testing.T) {
	q, now := workQueue{free: make([]time.Time, 2)}, time.Unix(1, 0)
	for range 2 {
		for i, turns := range []time.Duration{1, 1, 2, 2, 3} {
			if got := q.book(now).Sub(now); got != turns*workTime {
				t.Errorf("request %d takes %s", i, got)
			}
		}
		now = now.Add(time.Minute)
	}
}
