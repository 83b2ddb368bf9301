package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// usage is what a process and its descendants have taken.
type usage struct {
	cpu    time.Duration // User and system time.
	pssKiB int64         // Proportional set size, which counts a shared page once.
}

func (u usage) memoryMiB() float64 { return float64(u.pssKiB) / 1024 }

func (in *instance) usage() (usage, error) { return treeUsage(strconv.Itoa(in.pid)) }

// peakMB is the most that the server's first process has had resident, in millions of bytes.
func (in *instance) peakMB() (float64, error) {
	kib, err := numberAfter("\nVmHWM:", fmt.Sprintf("/proc/%d/status", in.pid))
	return float64(kib) * 1024 / 1e6, err
}

func treeUsage(pid string) (usage, error) {
	proc := "/proc/" + pid
	pss, err := numberAfter("\nPss:", proc+"/smaps_rollup")
	if err != nil {
		return usage{}, err
	}
	total := usage{pssKiB: pss}

	threads, err := filepath.Glob(proc + "/task/*")
	if err != nil {
		return usage{}, err
	}
	for _, thread := range threads {
		u, err := threadUsage(thread)
		if err != nil {
			return usage{}, err
		}
		total.add(u)
	}
	return total, nil
}

// threadUsage covers a thread and the processes it started.
func threadUsage(thread string) (usage, error) {
	// schedstat counts nanoseconds, where stat counts ticks of 10 ms.
	nanos, err := numberAfter("", thread+"/schedstat")
	if err != nil {
		return usage{}, err
	}
	total := usage{cpu: time.Duration(nanos)}

	children, err := os.ReadFile(thread + "/children")
	if err != nil {
		return usage{}, err
	}
	for child := range strings.FieldsSeq(string(children)) {
		u, err := treeUsage(child)
		if err != nil {
			return usage{}, err
		}
		total.add(u)
	}
	return total, nil
}

func (u *usage) add(other usage) {
	u.cpu += other.cpu
	u.pssKiB += other.pssKiB
}

// numberAfter reads the number that follows a label in a file.
func numberAfter(label, path string) (int64, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), label)
	var n int64
	if _, err := fmt.Sscan(rest, &n); err != nil {
		return 0, fmt.Errorf("%s: %w", path, err)
	}
	return n, nil
}
