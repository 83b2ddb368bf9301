package main

import (
	"slices"
	"testing"
)

func TestZipfHalvesTheChanceAtTwiceTheRank(t *testing.T) {
	counts := map[int]float64{}
	for _, id := range zipf(200_000, 1).ids() {
		counts[id]++
	}
	for _, id := range []int{1, 2, 4} {
		if ratio := counts[id] / counts[2*id]; ratio < 1.8 || ratio > 2.2 {
			t.Errorf("id %d comes %.2f times as often as id %d, want 2", id, ratio, 2*id)
		}
	}
}

func TestSortedBatchesHaveTheSameIDsOnceEach(t *testing.T) {
	inOrder := batchTrace(setup{Trace: sorted})
	for i, a := range batchTrace(setup{}) {
		slices.Sort(a)
		if a = slices.Compact(a); len(a) != batchSize || !slices.Equal(a, inOrder[i]) {
			t.Fatalf("batch %d has %v, and sorted %v", i, a, inOrder[i])
		}
	}
}

func TestScansAreAThirdOfTheTraceAndRepeatNoID(t *testing.T) {
	scanned := slices.DeleteFunc(policyTrace(setup{Trace: withScans}).ids(), func(id int) bool { return id <= zipfIDs })
	slices.Sort(scanned)
	if got := len(slices.Compact(scanned)); got != policyRequests/3 {
		t.Errorf("the scans have %d ids, want %d", got, policyRequests/3)
	}
}
