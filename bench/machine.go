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
	versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)
)

// twoCores returns the first and last cores this process may use. Neighbours
// are more often two threads of one physical core.
func twoCores() (first, last int, err error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return 0, 0, err
	}
	var cores []int
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	if len(cores) < 2 {
		return 0, 0, errors.New("two cores are needed: one for the server, one for the load")
	}
	return cores[0], cores[len(cores)-1], nil
}

// pinSelf moves this process to one core. Threads made later inherit it.
func pinSelf(core int) error {
	runtime.GOMAXPROCS(1)
	threads, err := os.ReadDir("/proc/self/task")
	if err != nil {
		return err
	}
	var only unix.CPUSet
	only.Set(core)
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
		path, err := s.program.path()
		if err != nil {
			return "", err
		}
		if s.versionFlag == "" {
			continue
		}
		banner, err := exec.CommandContext(ctx, path, s.versionFlag).CombinedOutput()
		if err != nil {
			return "", fmt.Errorf("%s %s: %w", path, s.versionFlag, err)
		}
		facts = append(facts, fmt.Sprintf("%s %s", s, versionNumber.Find(banner)))
	}
	return strings.Join(facts, ", "), nil
}
