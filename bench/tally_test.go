package main

import (
	"encoding/json"
	"errors"
	"testing"
	"testing/synctest"
)

func TestEveryMessageIsJSONOfTheSizeAskedFor(t *testing.T) {
	for _, size := range []int{smallMessage, largeMessage} {
		for _, seq := range []int{0, 5_000_000} {
			if body := newSource(1, size).body(seq); len(body) != size || !json.Valid(body) {
				t.Errorf("message %d of %d bytes is %d: %.300s", seq, size, len(body), body)
			}
		}
	}
}

func TestATallyPassesOnlyEachMessageOnceAndWhole(t *testing.T) {
	body := newSource(4, smallMessage).body
	for name, tc := range map[string]struct {
		arrive [][]byte
		want   error
	}{
		"in any order":            {[][]byte{body(3), body(0), body(2), body(1)}, nil},
		"one lost":                {[][]byte{body(0), body(1), body(2)}, errWrongMessages},
		"one twice":               {[][]byte{body(0), body(1), body(2), body(3), body(3)}, errWrongMessages},
		"others with an even sum": {[][]byte{body(0), body(0), body(3), body(3)}, errWrongMessages},
		"one cut":                 {[][]byte{body(0), body(1), body(2), body(3)[:100]}, errWrongMessages},
	} {
		got := newTally(smallMessage, 0, 4, 1)
		for _, b := range tc.arrive {
			got.add(b)
		}
		if err := got.verify(); !errors.Is(err, tc.want) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestALostMessageDoesNotHangTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if err := newTally(smallMessage, 0, 1, 1).await(t.Context()); err == nil {
			t.Error("the wait ended well")
		}
	})
}
