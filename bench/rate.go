package main

import "slices"

// rateTable compares messages a second, since a bus waits for the disk as well as for the cores.
func (c contest) rateTable(results []result) table {
	unit, peer := "messages", busPeer
	if c.scenario.Jobs {
		unit, peer = "jobs", jobPeer
	}
	t := table{{"server", unit + "/s", unit + " / CPU s", "memory", "weir / best peer", "target"}}
	for _, r := range results {
		var ratio, target string
		if lead, ok := r.lead(results, func(s sample) float64 { return s.perSecond }); ok {
			ratio, target = judge(lead, c.scenario.targets[peer])
		}
		m := r.median()
		t.add(r.String(), thousands(m.perSecond), thousands(m.perCPUSecond), mebibytes(m.memoryMiB), ratio, target)
	}
	return t.withoutEmptyColumns()
}

// lead is the ratio of one of weir's results to the peer's best at the same task, if there is such a pair.
func (r result) lead(results []result, merit func(sample) float64) (float64, bool) {
	var ratios []float64
	for _, peer := range results {
		if r.name == subject && peer.name != subject && peer.task() == r.task() {
			ratios = append(ratios, r.ratio(peer, merit))
		}
	}
	if len(ratios) == 0 {
		return 0, false
	}
	return slices.Min(ratios), true
}
