package demo

import (
	"net/http"
	"sync/atomic"
	"time"
)

// longestLine is how much work a service lets wait before it refuses more.
const longestLine = 500 * time.Millisecond

// A service is a backend with a few workers, each of which is held for a while by each request, as by a database.
type service struct {
	*server
	work          time.Duration
	workers, line chan struct{}
	handler       http.Handler

	broken   atomic.Bool
	requests atomic.Int64
}

func startService(workers int, work time.Duration, pattern string, answer http.HandlerFunc) (s *service, err error) {
	mux := http.NewServeMux()
	mux.Handle(pattern, answer)
	s = &service{
		work: work, handler: mux,
		workers: make(chan struct{}, workers), line: make(chan struct{}, workers*int(longestLine/work)),
	}
	s.server, err = serve(s)
	return s, err
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	if s.broken.Load() {
		http.Error(w, "the service is broken", http.StatusInternalServerError)
		return
	}
	select {
	case s.line <- struct{}{}:
		defer func() { <-s.line }()
	default:
		http.Error(w, "the service is overloaded", http.StatusServiceUnavailable)
		return
	}
	s.workers <- struct{}{}
	defer func() { <-s.workers }()
	time.Sleep(s.work)
	s.handler.ServeHTTP(w, r)
}
