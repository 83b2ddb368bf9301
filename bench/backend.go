package main

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"
)

const (
	backendCommand = "backend" // The benchmark runs itself with this, so that a backend is a process to kill.
	backendField   = "X-Backend"
	workPath       = "/work"
	workTime       = 20 * time.Millisecond
)

var workBody = bytes.Repeat([]byte("w"), 1024)

func (r *rig) startBackend(ctx context.Context, workers int) (*instance, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return server{
		name:     backendCommand,
		program:  program{name: self, remedy: "build the benchmark again"},
		args:     func(s site) []string { return []string{backendCommand, s.Listen, strconv.Itoa(workers)} },
		readyURL: func(s site) string { return s.at(workPath) },
	}.start(ctx, r.loadCores, site{})
}

func serveBackend(ctx context.Context, addr, workers string) error {
	n, err := strconv.Atoi(workers)
	if err != nil {
		return err
	}
	queue := &workQueue{free: make([]time.Time, n)}
	srv := &http.Server{Addr: addr, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		pause(r.Context(), time.Until(queue.book(time.Now())))
		if r.Context().Err() == nil {
			w.Header().Set(backendField, addr)
			_, _ = w.Write(workBody)
		}
	})}
	context.AfterFunc(ctx, func() { _ = srv.Close() })
	if err := srv.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// A workQueue is workers behind a queue with no bound. It books their time in advance, so
// its capacity is exact however late timers fire, and an abandoned request still costs its turn.
type workQueue struct {
	mu   sync.Mutex
	free []time.Time // When each worker has done all that it was given.
	next int
}

// book returns when a request that arrives now is done.
func (q *workQueue) book(now time.Time) time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	free := &q.free[q.next]
	q.next = (q.next + 1) % len(q.free)
	if free.Before(now) {
		*free = now
	}
	*free = free.Add(workTime)
	return *free
}
