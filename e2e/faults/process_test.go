package faults

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// A process is a weir or a NATS server on a host of its own, through all of its starts.
type process struct {
	host
	t        *testing.T
	recorder *recorder
	dir      string
	args     []string
	probe    string // a URL that answers 200 once it is ready

	running *os.Process
	exited  chan struct{}
	doomed  atomic.Bool
	starts  atomic.Int64
	halted  halt
}

func (p *process) log() string { return p.dir + ".log" }

// spawn starts the process, and does not wait for it.
func (p *process) spawn() {
	log, err := os.OpenFile(p.log(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(p.t, err)
	defer log.Close()
	fmt.Fprintf(log, "--- started at %.3fs\n", p.recorder.now().Seconds())
	cmd, exited := p.command(p.args...), make(chan struct{})
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, log, log
	p.doomed.Store(false)
	must(p.t, cmd.Start())
	p.running, p.exited = cmd.Process, exited
	p.starts.Add(1)
	go func() {
		defer close(exited)
		if err := cmd.Wait(); !p.doomed.Load() {
			p.recorder.surprise("%s has exited by itself: %v", p.name, err)
		}
	}()
}

// awaitReady ends a halt.
func (p *process) awaitReady() {
	prober := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	err := await(func() error {
		resp, err := prober.Get(p.probe)
		if err == nil {
			resp.Body.Close()
			if resp.StatusCode != http.StatusOK {
				return fmt.Errorf("it answers %s", resp.Status)
			}
		}
		return err
	})
	if err != nil {
		p.t.Fatalf("%s does not get ready: %v", p.name, err)
	}
	p.goOn()
}

func (p *process) goOn() {
	p.halted.Node, p.halted.Ended = p.name, p.recorder.now()
	note(p.recorder, &p.recorder.Halts, p.halted)
}

// signal begins a halt.
func (p *process) signal(s syscall.Signal) {
	p.halted = halt{span: span{Began: p.recorder.now()}, Paused: s == syscall.SIGSTOP}
	p.doomed.Store(!p.halted.Paused)
	_ = p.running.Signal(s) // if it has exited, that is on record
}

func (p *process) awaitExit() {
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%s does not exit", p.name)
	}
}

func (p *process) resume() {
	_ = p.running.Signal(syscall.SIGCONT)
	p.goOn()
}

// end stops the process for good. After a failure, it leaves its goroutines in the log.
func (p *process) end() {
	if p.running == nil {
		return
	}
	if p.t.Failed() {
		p.signal(syscall.SIGQUIT)
		_ = p.running.Signal(syscall.SIGCONT)
	} else {
		p.signal(syscall.SIGKILL)
	}
	p.awaitExit()
	if log, _ := os.ReadFile(p.log()); bytes.Contains(log, []byte("DATA RACE")) {
		p.t.Errorf("%s has a data race", filepath.Base(p.log()))
	}
}

func start(processes ...*process) {
	for _, p := range processes {
		p.spawn()
	}
	for _, p := range processes {
		p.awaitReady()
	}
}

// stop signals all before it waits for any.
func stop(s syscall.Signal, processes ...*process) {
	for _, p := range processes {
		p.signal(s)
	}
	for _, p := range processes {
		p.awaitExit()
	}
}

func names(processes []*process) (list []string) {
	for _, p := range processes {
		list = append(list, p.name)
	}
	return list
}
