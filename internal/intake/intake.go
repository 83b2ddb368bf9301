// Package intake gathers many callers' requests for the one goroutine that stores them, so that they share a write.
package intake

import (
	"sync"

	"github.com/weirproxy/weir/internal/clock"
)

// A Line is where requests wait for the next commit. It has no timer: whatever arrives during a commit forms the next.
type Line[R any] struct {
	wake, done chan struct{}

	mu      sync.Mutex
	waiting []R
	closed  bool
}

// Open returns a line, which must be closed. Calls of commit do not overlap, and some may bring no requests.
func Open[R any](commit func([]R)) *Line[R] {
	l := &Line[R]{wake: make(chan struct{}, 1), done: make(chan struct{})}
	go l.serve(commit)
	return l
}

func (l *Line[R]) serve(commit func([]R)) {
	defer close(l.done)
	for closed := false; !closed; {
		<-l.wake
		l.mu.Lock()
		requests := l.waiting
		l.waiting = nil
		closed = l.closed
		l.mu.Unlock()
		commit(requests)
	}
}

// Add puts a request into the next commit. It reports false if the line is closed.
func (l *Line[R]) Add(request R) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return false
	}
	l.waiting = append(l.waiting, request)
	l.Wake()
	return true
}

// Wake asks for another commit, even if no request waits.
func (l *Line[R]) Wake() { clock.Nudge(l.wake) }

// Close returns when the last request is committed.
func (l *Line[R]) Close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.Wake()
	<-l.done
}
