// Package storetest runs real Redis, memcached and twemproxy processes on loopback, for tests. Each ends
// with its test. A missing program skips the test, or fails it if CI is set.
//
// It imports nothing of the cache, so that every package's tests can use it. Its own tests are the
// suite that every kind of store passes.
package storetest

import (
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	loopback = "127.0.0.1"
	patience = 30 * time.Second
)

// A Server is one process. Its methods are for the test's own goroutine.
type Server struct {
	// Addr is host:port or unix:/path. A restart keeps it.
	Addr string

	t       testing.TB
	dir     string
	command []string
	ready   func() error
	process *os.Process
	exited  chan struct{}
}

func newServer(t testing.TB, unix bool) *Server {
	t.Helper()
	dir, err := os.MkdirTemp("", "store") // t.TempDir is too long for a socket's path
	must(t, err)
	s := &Server{Addr: "unix:" + filepath.Join(dir, "socket"), t: t, dir: dir}
	if !unix {
		s.Addr = net.JoinHostPort(loopback, FreePort())
	}
	s.ready = s.accepts
	t.Cleanup(func() {
		s.Kill()
		os.RemoveAll(dir)
	})
	return s
}

func (s *Server) run(program string, args ...string) {
	s.t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		path, err = exec.LookPath("/usr/sbin/" + program)
	}
	if err != nil && os.Getenv("CI") == "" {
		s.t.Skipf("%s is not installed", program)
	}
	must(s.t, err)
	s.command = append([]string{path}, args...)
	s.Restart()
}

// Restart kills the process if it runs, starts another, and waits until that answers.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	must(s.t, err)
	defer log.Close()
	cmd := exec.Command(s.command[0], s.command[1:]...)
	cmd.Dir = s.dir
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.SysProcAttr = DiesWithParent()
	must(s.t, cmd.Start())
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // it ends by a signal
		close(exited)
	}()
	Eventually(s.t, func() error {
		select {
		case <-exited:
			said, _ := os.ReadFile(log.Name())
			s.t.Fatalf("%s has exited:\n%s", s.command[0], said)
		default:
		}
		return s.ready()
	})
}

// Kill ends the process at once, frozen or not.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Kill() // it may have ended by itself
		<-s.exited
		s.process = nil
	}
}

// Freeze stops the process. The kernel still takes connections and data for it.
func (s *Server) Freeze() {
	s.t.Helper()
	must(s.t, s.process.Signal(syscall.SIGSTOP))
	Eventually(s.t, func() error {
		pid, err := syscall.Wait4(s.process.Pid, nil, syscall.WUNTRACED|syscall.WNOHANG, nil)
		if pid == 0 {
			return errors.New("the process has not stopped")
		}
		return err
	})
}

// Thaw lets a frozen process go on.
func (s *Server) Thaw() {
	s.t.Helper()
	must(s.t, s.process.Signal(syscall.SIGCONT))
}

func (s *Server) dial() (net.Conn, error) {
	if path, ok := s.socket(); ok {
		return net.Dial("unix", path)
	}
	return net.Dial("tcp", s.Addr)
}

func (s *Server) accepts() error {
	conn, err := s.dial()
	if err != nil {
		return err
	}
	return conn.Close()
}

func (s *Server) socket() (path string, ok bool) { return strings.CutPrefix(s.Addr, "unix:") }

func (s *Server) port() string { return strings.TrimPrefix(s.Addr, loopback+":") }

func (s *Server) write(name string, lines ...string) string {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	must(s.t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	return path
}

var portsGiven sync.Map

// FreePort stays below the ports that the kernel hands out, so that none is taken while its server is down.
func FreePort() string {
	for {
		port := strconv.Itoa(12_000 + rand.IntN(20_000))
		if _, given := portsGiven.LoadOrStore(port, true); given {
			continue
		}
		syscall.ForkLock.RLock() // a child between fork and exec would keep the port
		l, err := net.Listen("tcp", net.JoinHostPort(loopback, port))
		if err == nil {
			l.Close()
		}
		syscall.ForkLock.RUnlock()
		if err == nil {
			return port
		}
	}
}

// Eventually calls try until it returns nil, and fails the test with its error if that takes too long.
func Eventually(t testing.TB, try func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := try()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", patience, err)
		}
		time.Sleep(pause)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
