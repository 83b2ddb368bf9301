package main

import (
	"context"
	"fmt"
	"slices"
)

// throughput compares requests per CPU second, which still tells servers apart when the load is the bottleneck.
func throughput(ctx context.Context, c contest) (string, error) {
	results, err := c.compare(ctx)
	if err != nil {
		return "", err
	}
	t := table{append(throughputHeadings(), "weir / peer", "target")}
	for _, r := range results {
		var ratio, target string
		alike := r.setup
		alike.Merge = "" // weir has one way.
		if weir, ok := find(results, subject, alike); ok && r.name != subject {
			ratio, target = judge(weir.over(r), c.scenario.targets[r.String()])
		}
		t.add(append(r.cells(), ratio, target)...)
	}
	return t.String(), nil
}

// compare keeps all the entrants running and warm, so that their turns can be short.
func (c contest) compare(ctx context.Context) ([]result, error) {
	running := map[string]*instance{}
	for _, e := range c.entrants {
		in, err := c.enter(ctx, e)
		if err == nil {
			defer in.stop()
			err = c.warm(ctx, in)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", e, err)
		}
		running[e.String()] = in
	}
	samples, err := takeTurns(ctx, c, func(ctx context.Context, e entrant) (sample, error) {
		return c.measure(ctx, running[e.String()], c.duration)
	})
	return c.results(samples), err
}

func find(results []result, server string, s setup) (result, bool) {
	i := slices.IndexFunc(results, func(r result) bool { return r.name == server && r.setup == s })
	if i < 0 {
		return result{}, false
	}
	return results[i], true
}

func throughputHeadings() []string {
	return []string{"server", "requests / CPU s", "requests/s", "p99", "memory"}
}

func (r result) cells() []string {
	m := r.median()
	return []string{r.String(), thousands(m.perCPUSecond), thousands(m.perSecond), latency(m.p99Millis), mebibytes(m.memoryMiB)}
}
