package main

import "slices"

// A sample is one measurement of one server.
type sample struct {
	perCPUSecond float64
	perSecond    float64
	p99Millis    float64
	memoryMiB    float64
}

// A result holds one server's samples in one scenario.
type result struct {
	server  string
	samples []sample
}

// median takes the middle of each figure separately.
func (r result) median() sample {
	of := func(figure func(sample) float64) float64 {
		values := make([]float64, len(r.samples))
		for i, s := range r.samples {
			values[i] = figure(s)
		}
		return median(values)
	}
	return sample{
		perCPUSecond: of(func(s sample) float64 { return s.perCPUSecond }),
		perSecond:    of(func(s sample) float64 { return s.perSecond }),
		p99Millis:    of(func(s sample) float64 { return s.p99Millis }),
		memoryMiB:    of(func(s sample) float64 { return s.memoryMiB }),
	}
}

// over is the median of the ratios of requests per CPU second, each taken within one round.
func (r result) over(peer result) float64 {
	ratios := make([]float64, len(r.samples))
	for round, s := range r.samples {
		ratios[round] = s.perCPUSecond / peer.samples[round].perCPUSecond
	}
	return median(ratios)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
