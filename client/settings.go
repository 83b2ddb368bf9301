package client

import (
	"log/slog"
	"time"
)

// A ConsumerOption is for [Subscribe], [NewWorker] and [Handle].
type ConsumerOption func(*consumerSettings)

type consumerSettings struct {
	concurrency, prefetch int
	grace                 time.Duration
	log                   *slog.Logger
}

func settingsOf(options []ConsumerOption) consumerSettings {
	s := consumerSettings{concurrency: 16, prefetch: 2 * MaxBatch, grace: 30 * time.Second, log: slog.Default()}
	for _, o := range options {
		o(&s)
	}
	return s
}

// WithConcurrency sets how many handlers run at once for one group or service. The default is 16.
func WithConcurrency(n int) ConsumerOption {
	return func(s *consumerSettings) { s.concurrency = max(n, 1) }
}

// WithPrefetch bounds how many messages or jobs are pulled before a handler is free for them. The default is 2,000.
// Within that it is as many as the handlers have finished in the last tenth of a second, and so none if they are slow.
// Set 0 where quick and slow work share a queue.
func WithPrefetch(n int) ConsumerOption {
	return func(s *consumerSettings) { s.prefetch = max(n, 0) }
}

// WithGrace sets how long handlers have to finish once a consumer stops. Their contexts then end with [ErrStopped].
// The default is 30 seconds.
func WithGrace(d time.Duration) ConsumerOption { return func(s *consumerSettings) { s.grace = d } }

// WithLogger says where outages, panics and lost acks are reported. The default is [slog.Default].
func WithLogger(log *slog.Logger) ConsumerOption { return func(s *consumerSettings) { s.log = log } }
