package main

import (
	"math"
	"slices"
)

// A sample is one measurement of one server.
type sample struct {
	perCPUSecond float64
	perSecond    float64
	p99Millis    float64
	memoryMiB    float64
	storeHits    float64 // For each request.
}

// A result holds one server's samples in one scenario.
type result struct {
	entrant

	samples []sample
}

// resultsOf takes a sample from each of the measurements that takeTurns returns.
func resultsOf[T any](c contest, all [][]T, of func(T) sample) []result {
	results := make([]result, len(all))
	for i, rounds := range all {
		results[i].entrant = c.entrants[i]
		for _, round := range rounds {
			results[i].samples = append(results[i].samples, of(round))
		}
	}
	return results
}

func (c contest) results(all [][]sample) []result {
	return resultsOf(c, all, func(s sample) sample { return s })
}

// median takes the middle of each figure separately.
func (r result) median() sample {
	of := func(figure func(sample) float64) float64 { return medianOf(r.samples, figure) }
	return sample{
		perCPUSecond: of(func(s sample) float64 { return s.perCPUSecond }),
		perSecond:    of(func(s sample) float64 { return s.perSecond }),
		p99Millis:    of(func(s sample) float64 { return s.p99Millis }),
		memoryMiB:    of(func(s sample) float64 { return s.memoryMiB }),
		storeHits:    of(func(s sample) float64 { return s.storeHits }),
	}
}

// over is the ratio of requests per CPU second.
func (r result) over(peer result) float64 {
	return r.ratio(peer, func(s sample) float64 { return s.perCPUSecond })
}

// ratio is the median of the ratios of a figure, each taken within one round.
func (r result) ratio(peer result, figure func(sample) float64) float64 {
	ratios := make([]float64, len(r.samples))
	for round, s := range r.samples {
		ratios[round] = figure(s) / figure(peer.samples[round])
	}
	return median(ratios)
}

func medianOf[T any](rounds []T, figure func(T) float64) float64 {
	values := make([]float64, len(rounds))
	for i, round := range rounds {
		values[i] = figure(round)
	}
	return median(values)
}

// p99 is not a number if there are no values.
func p99(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	slices.Sort(values)
	return values[(len(values)*99+99)/100-1]
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
