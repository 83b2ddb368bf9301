package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// A table is Markdown. Its first row is the header.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// String aligns the first column and the targets to the left, and the figures to the right.
func (t table) String() string {
	lines := make([]string, len(t)+1)
	for col, heading := range t[0] {
		rule, sign := "---:", 1
		if col == 0 || strings.HasPrefix(heading, "target") {
			rule, sign = "---", -1
		}
		cells := []string{heading, rule}
		for _, row := range t[1:] {
			cells = append(cells, row[col])
		}
		width := len(slices.MaxFunc(cells, func(a, b string) int { return len(a) - len(b) }))
		for i, cell := range cells {
			lines[i] += fmt.Sprintf("| %*s ", sign*width, cell)
		}
	}
	return strings.Join(lines, "|\n") + "|\n"
}

func (t table) withoutEmptyColumns() table {
	kept := make(table, len(t))
	for col := range t[0] {
		if slices.ContainsFunc(t[1:], func(row []string) bool { return row[col] != "" }) {
			for i, row := range t {
				kept[i] = append(kept[i], row[col])
			}
		}
	}
	return kept
}

// judge gives the cells for a ratio and for its target, which is 0 if there is none.
func judge(got, want float64) (ratio, target string) {
	if want > 0 {
		target = verdict(fmt.Sprintf("%.1fx", want), got >= want)
	}
	return times(got), target
}

func verdict(target string, met bool) string {
	if met {
		return target + " met"
	}
	return target + " missed"
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

func thousands(n float64) string {
	if n < 1000 {
		return whole(n)
	}
	return fmt.Sprintf("%.1fk", n/1000)
}

func whole(n float64) string { return fmt.Sprintf("%.0f", n) }

func mebibytes(n float64) string { return fmt.Sprintf("%.0f MiB", n) }

func megabytes(n float64) string { return whole(n) + " MB" }

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func times(ratio float64) string { return figure("%.2fx", ratio) }

func percent(share float64) string { return figure("%.1f%%", 100*share) }

func latency(ms float64) string { return figure("%.2f ms", ms) }

// figure allows for the latency of no replies at all.
func figure(format string, n float64) string {
	if math.IsNaN(n) {
		return "none"
	}
	return fmt.Sprintf(format, n)
}
