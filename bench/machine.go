package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

var (
	cpuModel      = regexp.MustCompile(`model name\s*: (.+)`)
	versionNumber = regexp.MustCompile(`\d+(\.\d+)+`)
)

// cores are where a process may run.
type cores []int

// String is a list for taskset.
func (on cores) String() string {
	names := make([]string, len(on))
	for i, core := range on {
		names[i] = strconv.Itoa(core)
	}
	return strings.Join(names, ",")
}

// twoCores returns the first and last cores this process may use. Neighbours
// are more often two threads of one physical core.
func twoCores() (first, last cores, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, nil, err
	}
	var all cores
	for core := 0; len(all) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			all = append(all, core)
		}
	}
	if len(all) < 2 {
		return nil, nil, errors.New("two cores are needed: one for the server, one for the load")
	}
	return all[:1], all[len(all)-1:], nil
}

// pinSelf moves this process to some cores. Threads made later inherit it.
func pinSelf(on cores) error {
	runtime.GOMAXPROCS(len(on))
	threads, err := os.ReadDir("/proc/self/task")
	if err != nil {
		return err
	}
	var only unix.CPUSet
	for _, core := range on {
		only.Set(core)
	}
	for _, thread := range threads {
		id, err := strconv.Atoi(thread.Name())
		if err != nil {
			return err
		}
		if err := unix.SchedSetaffinity(id, &only); err != nil {
			return err
		}
	}
	return nil
}

// describeMachine names the CPU, the kernel and the peers' versions.
// It fails on a missing server, before any time is spent measuring.
func describeMachine(ctx context.Context, servers []server) (string, error) {
	cpuinfo, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		return "", err
	}
	cpu := runtime.GOARCH // Arm kernels name no model.
	if match := cpuModel.FindSubmatch(cpuinfo); match != nil {
		cpu = string(match[1])
	}
	var kernel unix.Utsname
	if err := unix.Uname(&kernel); err != nil {
		return "", err
	}
	facts := []string{cpu, "Linux " + unix.ByteSliceToString(kernel.Release[:])}

	for _, s := range servers {
		if _, err := s.program.path(); err != nil {
			return "", err
		}
		if s.version == nil {
			continue
		}
		version, err := s.version(ctx, s)
		if err != nil {
			return "", err
		}
		facts = append(facts, fmt.Sprintf("%s %s", s, version))
	}
	return strings.Join(facts, ", "), nil
}

// banner finds a server's version in what it prints when given a flag.
func banner(flag string) func(context.Context, server) (string, error) {
	return func(ctx context.Context, s server) (string, error) {
		path, err := s.program.path()
		if err != nil {
			return "", err
		}
		text, err := exec.CommandContext(ctx, path, flag).CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("%s %s: %w", path, flag, err)
		}
		return string(versionNumber.Find(text)), nil
	}
}
