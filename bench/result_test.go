package main

import "testing"

func TestMedianTakesTheMiddleOfEachFigure(t *testing.T) {
	for name, tc := range map[string]struct {
		samples []sample
		want    sample
	}{
		"one":  {[]sample{{1, 2, 3, 4, 14}}, sample{1, 2, 3, 4, 14}},
		"even": {[]sample{{3, 2, 5, 4, 14}, {1, 4, 3, 6, 16}}, sample{2, 3, 4, 5, 15}},
		"odd":  {[]sample{{90, 1, 5, 8, 18}, {1, 3, 4, 7, 17}, {2, 90, 3, 5, 15}}, sample{2, 3, 4, 7, 17}},
	} {
		if got := (result{samples: tc.samples}).median(); got != tc.want {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestRatiosAreTakenWithinARound(t *testing.T) {
	weir := result{samples: []sample{{perCPUSecond: 20}, {perCPUSecond: 40}, {perCPUSecond: 10}}}
	peer := result{samples: []sample{{perCPUSecond: 10}, {perCPUSecond: 20}, {perCPUSecond: 20}}}
	if got := weir.over(peer); got != 2 {
		t.Errorf("got %v", got)
	}
}
