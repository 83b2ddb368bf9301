package main

import (
	"bytes"
	"cmp"
	"errors"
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

var errChildEnded = errors.New("a process ended while its usage was read")

// usage tries again if a process ends meanwhile, as PostgreSQL's do, since its time is then in neither place.
func (in *instance) usage() (u usage, err error) {
	for range 20 {
		if u, err = treeUsage(strconv.Itoa(in.pid)); err == nil {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return u, err
}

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
	ended, err := endedChildrenCPU(proc)
	if err != nil {
		return usage{}, err
	}
	total := usage{cpu: ended, pssKiB: pss}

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
	if now, err := endedChildrenCPU(proc); err != nil || now != ended {
		return usage{}, cmp.Or(err, errChildEnded)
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

// endedChildrenCPU keeps a total from falling when a process for one connection ends.
func endedChildrenCPU(proc string) (time.Duration, error) {
	const (
		tick   = 10 * time.Millisecond
		cutime = 13 // Among the fields after the name, which may itself have spaces. cstime is next.
	)
	stat, err := os.ReadFile(proc + "/stat")
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	var user, system time.Duration
	_, err = fmt.Sscan(strings.Join(fields[cutime:], " "), &user, &system)
	return (user + system) * tick, err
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
