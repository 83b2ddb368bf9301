package faults

import (
	"flag"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// enclose runs the test again, as the first process of new network, mount and process namespaces. So it touches
// nothing of the machine's network, and whatever it starts ends with it, however it ends.
func enclose(t *testing.T, env ...string) {
	args := []string{"-test.run=^" + t.Name() + "$", "-test.v"}
	flag.Visit(func(f *flag.Flag) {
		if !strings.HasPrefix(f.Name, "test.") {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	if end, ok := t.Deadline(); ok {
		args = append(args, "-test.timeout="+(time.Until(end)*19/20).String())
	}
	var output strings.Builder
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env, cmd.Stdout = append(os.Environ(), env...), io.MultiWriter(t.Output(), &output)
	cmd.Stderr = cmd.Stdout
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL,
	}
	runtime.LockOSThread() // the signal comes when the thread ends
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		lack(t, "making namespaces needs root: "+err.Error())
	}
	if cmd.Wait() != nil {
		t.FailNow()
	}
	if !strings.Contains(output.String(), "--- PASS: "+t.Name()) {
		lack(t, "the test has not run in its namespaces")
	}
}

// furnish gives the enclosed test its own list of processes, and its own place for the names of network namespaces.
func furnish(t *testing.T) {
	if os.Getpid() != 1 {
		t.Fatalf("%s is set, but the test is not in namespaces of its own", programsVariable)
	}
	must(t, syscall.Mount("proc", "/proc", "proc", 0, ""))
	must(t, syscall.Mount("tmpfs", "/run", "tmpfs", 0, ""))
}
