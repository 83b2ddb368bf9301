package main

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

const (
	zipfIDs   = 100_000
	batchSize = 20
)

// An ask is the ids of one request. They start at 1, and none comes twice.
type ask []int

// A trace is requests in order.
type trace []ask

func (sc scenario) Items() bool { return sc.trace != nil }

func (a ask) target() string {
	ids := make([]string, len(a))
	for i, id := range a {
		ids[i] = strconv.Itoa(id)
	}
	if len(a) == 1 {
		return "/item?id=" + ids[0]
	}
	return "/items?ids=" + strings.Join(ids, ",")
}

func (t trace) ids() []int { return slices.Concat(t...) }

// zipf draws id n with a chance in proportion to 1/n, an exponent that rand.Zipf does not take.
// It gives the same trace every time.
func zipf(requests, size int) trace {
	bounds, sum := make([]float64, zipfIDs), 0.0
	for i := range bounds {
		sum += 1 / float64(i+1)
		bounds[i] = sum
	}
	random := rand.New(rand.NewPCG(1, 2))
	t := make(trace, requests)
	for i := range t {
		for len(t[i]) < size {
			if n, _ := slices.BinarySearch(bounds, random.Float64()*sum); !slices.Contains(t[i], n+1) {
				t[i] = append(t[i], n+1)
			}
		}
	}
	return t
}

// scan asks once for each of count ids from first on, size at a time.
func scan(first, count, size int) trace {
	ids := make(ask, count)
	for i := range ids {
		ids[i] = first + i
	}
	return slices.Collect(slices.Chunk(ids, size))
}
