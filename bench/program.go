package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// A program is an executable, and what to tell someone who lacks it.
type program struct {
	name   string
	remedy string

	folders     string // A pattern for where else it may be, if it is not empty.
	refusesRoot bool
}

func debian(name, pkg string) program {
	return program{name: name, remedy: "install the Debian package " + pkg}
}

func (p program) path() (string, error) {
	// Debian puts servers in sbin, which is not on an ordinary user's PATH.
	names := []string{p.name, "/usr/sbin/" + p.name}
	folders, _ := filepath.Glob(p.folders) // Only a malformed pattern fails.
	for _, folder := range slices.Backward(folders) {
		names = append(names, filepath.Join(folder, p.name))
	}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is missing: %s", p.name, p.remedy)
}

// user is who runs the program, or nil for this process's own user.
func (p program) user() *syscall.Credential {
	const nobody = 65534
	if p.refusesRoot && os.Geteuid() == 0 {
		return &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return nil
}

// output runs the program on some cores to its end, and returns all that it printed.
func (p program) output(ctx context.Context, on cores, args ...string) ([]byte, error) {
	cmd, err := p.pinned(ctx, on, args...)
	if err != nil {
		return nil, err
	}
	output, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", p.name, err, output)
	}
	return output, nil
}

// pinned returns a command that runs on some cores and ends with ctx.
func (p program) pinned(ctx context.Context, on cores, args ...string) (*exec.Cmd, error) {
	taskset, err := debian("taskset", "util-linux").path()
	if err != nil {
		return nil, err
	}
	path, err := p.path()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, taskset, append([]string{"-c", on.String(), path}, args...)...)
	// Its own process group keeps Ctrl-C from it, so that it is stopped in order.
	// Pdeathsig stops it even when the benchmark is killed outright.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM, Credential: p.user()}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	return cmd, nil
}
