// Package accesslog writes one JSON line for each exchange, without making the exchange wait.
package accesslog

import (
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/exchange"
)

const (
	gatherFor  = 10 * time.Millisecond // lines that end this close together share a write
	maxPending = 16 << 20              // past this the destination is stuck, and lines are dropped
)

// A Log gathers lines in memory for one goroutine that writes them out.
type Log struct {
	on      atomic.Bool
	dropped atomic.Uint64
	wake    chan struct{}
	closing chan struct{}
	closed  chan struct{}

	mu      sync.Mutex
	pending []byte
	times   stamper
	out     io.WriteCloser
	retired []io.WriteCloser // for the writer to close once it is done with them
}

// New returns a log that is off. Close it when done.
func New() *Log {
	l := &Log{wake: make(chan struct{}, 1), closing: make(chan struct{}), closed: make(chan struct{})}
	go l.writeOut()
	return l
}

type borrowed struct{ io.Writer }

func (borrowed) Close() error { return nil }

// Open opens a destination for [Log.Switch]: "stdout", "stderr", a file, or "" for none.
func Open(name string) (io.WriteCloser, error) {
	switch name {
	case "":
		return nil, nil
	case "stdout":
		return borrowed{os.Stdout}, nil
	case "stderr":
		return borrowed{os.Stderr}, nil
	}
	return os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
}

// Switch sends lines to out from now on, and closes the destination before it.
func (l *Log) Switch(out io.WriteCloser) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.out != nil {
		l.retired = append(l.retired, l.out)
		l.signal()
	}
	l.out = out
	l.on.Store(out != nil)
}

// Record logs an exchange that has ended.
func (l *Log) Record(route string, req *exchange.Request, resp *exchange.Response, took time.Duration) {
	if !l.on.Load() {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) > maxPending {
		l.dropped.Add(1)
		return
	}
	if len(l.pending) == 0 {
		l.signal()
	}
	l.pending = appendLine(l.pending, &l.times, route, req, resp, took)
}

// Dropped returns how many lines were lost because the destination did not keep up.
func (l *Log) Dropped() uint64 { return l.dropped.Load() }

func (l *Log) signal() {
	clock.Nudge(l.wake)
}

func (l *Log) writeOut() {
	defer close(l.closed)
	var spare []byte
	for failing := false; ; {
		select {
		case <-l.wake:
			time.Sleep(gatherFor)
		case <-l.closing:
			_, _ = l.flush(spare) // nothing is left to do about a failure
			return
		}
		var err error
		if spare, err = l.flush(spare); err != nil && !failing {
			slog.Error("cannot write the access log", "error", err)
		}
		failing = err != nil
	}
}

// flush swaps the pending lines for an empty buffer, writes them, and returns their buffer.
func (l *Log) flush(empty []byte) (_ []byte, err error) {
	l.mu.Lock()
	lines, out, retired := l.pending, l.out, l.retired
	l.pending, l.retired = empty, nil
	l.mu.Unlock()
	if out == nil && len(retired) > 0 {
		out = retired[len(retired)-1]
	}
	if out != nil && len(lines) > 0 {
		_, err = out.Write(lines)
	}
	for _, old := range retired {
		old.Close()
	}
	return lines[:0], err
}

// Close writes out what is pending, unless the destination is stuck.
func (l *Log) Close() {
	l.Switch(nil)
	close(l.closing)
	select {
	case <-l.closed:
	case <-time.After(2 * time.Second):
	}
}
