package soak

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

const judgedFrom = 30 * time.Minute

const (
	resident    = "RSS MB"
	heap        = "live heap MB"
	goroutines  = "goroutines"
	descriptors = "descriptors"
	disk        = "data MB"
	files       = "files"
	hits        = "hit p99 ms"
	control     = "control p99 ms"
	weirCPU     = "weir CPU %"
	loadCPU     = "load CPU %"
)

// A column sums up samples by a quantile. It may rise by a share and a slack, after scaling by any rise in its
// control, which others' use of the machine moves alike.
type column struct {
	name         string
	quantile     float64
	share, slack float64
	control      string
}

var columns = []column{
	{name: resident, quantile: 0.5, share: 0.1},
	{name: heap, quantile: 0.5, share: 0.1},
	{name: goroutines, quantile: 0.5, slack: 10},
	{name: descriptors, quantile: 0.5, slack: 10},
	{name: disk, quantile: 1, share: 0.1, slack: 2}, // files go whole, so only the peaks compare
	{name: files, quantile: 0.5, slack: 20},
	{name: hits, quantile: 0.99, share: 0.5, control: control},
	{name: control, quantile: 0.99},
	{name: weirCPU, quantile: 0.5, share: 0.2, control: loadCPU},
	{name: loadCPU, quantile: 0.5},
}

func quantile(q float64, name string, windows ...window) float64 {
	var all []float64
	for _, w := range windows {
		all = append(all, w[name]...)
	}
	if len(all) == 0 {
		return 0
	}
	slices.Sort(all)
	return all[int(q*float64(len(all)-1))]
}

// drift compares the last third of a run with the third that follows the first window, in which weir warms up.
func drift(windows []window) (err error) {
	for _, c := range columns {
		if c.share == 0 && c.slack == 0 {
			continue // a control
		}
		ends := func(name string) (early, late float64) {
			return quantile(c.quantile, name, windows[1:3]...), quantile(c.quantile, name, windows[4:]...)
		}
		early, late := ends(c.name)
		limit := early*(1+c.share) + c.slack
		if c.control != "" {
			before, after := ends(c.control)
			limit *= max(1, after/before)
		}
		if late == 0 || late > limit {
			err = errors.Join(err, fmt.Errorf("%s has gone from %.1f to %.1f, and may reach %.1f", c.name, early, late, limit))
		}
	}
	return err
}

func table(windows []window) string {
	var text strings.Builder
	text.WriteString("| until |")
	for _, c := range columns {
		fmt.Fprintf(&text, " %s |", c.name)
	}
	text.WriteString("\n|" + strings.Repeat(" --- |", 1+len(columns)))
	for i, w := range windows {
		fmt.Fprintf(&text, "\n| %s |", *length*time.Duration(i+1)/6)
		for _, c := range columns {
			fmt.Fprintf(&text, " %*.1f |", len(c.name), quantile(c.quantile, c.name, w))
		}
	}
	return text.String()
}

func TestDriftFindsWhatGrows(t *testing.T) {
	growing := func(names ...string) error {
		windows := make([]window, 6)
		for i := range windows {
			windows[i] = window{}
			for _, c := range columns {
				windows[i][c.name] = []float64{100}
			}
			for _, name := range names {
				windows[i][name][0] += float64(50 * i)
			}
		}
		return drift(windows)
	}
	must(t, growing())
	must(t, growing(hits, control, weirCPU, loadCPU))
	for _, name := range []string{resident, heap, goroutines, descriptors, disk, files, hits, weirCPU} {
		if err := growing(name); err == nil || !strings.HasPrefix(err.Error(), name) {
			t.Errorf("growth in %s gives %v", name, err)
		}
	}
}
