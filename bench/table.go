package main

import (
	"fmt"
	"slices"
	"strings"
)

const rowFormat = "| %-13s | %16s | %10s | %8s | %9s | %11s | %-11s |\n"

// table renders a scenario as Markdown. Ratios and targets compare requests per
// CPU second, which still tells servers apart when wrk is the bottleneck.
func table(sc scenario, results []result) string {
	var b strings.Builder
	fmt.Fprintf(&b, "\n## %s: %s\n\n", sc, sc.title)
	fmt.Fprintf(&b, rowFormat, "server", "requests / CPU s", "requests/s", "p99", "memory", "weir / peer", "target")
	fmt.Fprintf(&b, rowFormat, "---", "---:", "---:", "---:", "---:", "---:", "---")

	weir := slices.IndexFunc(results, func(r result) bool { return r.server == subject })
	for i, r := range results {
		m := r.median()
		var ratio, target string
		if weir >= 0 && i != weir {
			times := results[weir].over(r)
			ratio, target = fmt.Sprintf("%.2fx", times), verdict(times, sc.targets[r.server])
		}
		fmt.Fprintf(&b, rowFormat, r.server, thousands(m.perCPUSecond), thousands(m.perSecond),
			fmt.Sprintf("%.2f ms", m.p99Millis), fmt.Sprintf("%.0f MiB", m.memoryMiB), ratio, target)
	}
	if sc.note != "" {
		fmt.Fprintf(&b, "\n%s\n", sc.note)
	}
	return b.String()
}

func verdict(ratio, target float64) string {
	switch {
	case target == 0:
		return ""
	case ratio >= target:
		return fmt.Sprintf("%.1fx met", target)
	default:
		return fmt.Sprintf("%.1fx missed", target)
	}
}

func thousands(n float64) string { return fmt.Sprintf("%.1fk", n/1000) }
