package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"
)

// patience is how long after its scheduled time a request is abandoned.
const patience = time.Second

// An offer is an open loop: its requests go out on schedule, whether or not earlier ones were answered.
type offer struct {
	site site
	url  string
	want []byte

	mu   sync.Mutex
	idle []*http.ClientConn
}

// An outcome is what became of one request. Its times count from the start of the offer.
type outcome struct {
	due, sent, done time.Duration
	backend         string
	err             error
}

type outcomes []outcome

func workOffer(s site) *offer { return &offer{site: s, url: s.at(workPath), want: workBody} }

// run fails on a 200 with the wrong body. Any other failure is an outcome.
func (o *offer) run(ctx context.Context, perSecond int, d time.Duration) (outcomes, error) {
	all := make(outcomes, perSecond*int(d/time.Second))
	var requests sync.WaitGroup
	start := time.Now()
	for i := 0; i < len(all) && ctx.Err() == nil; i++ {
		out := &all[i]
		out.due = time.Duration(i) * time.Second / time.Duration(perSecond)
		time.Sleep(time.Until(start.Add(out.due)))
		requests.Go(func() {
			ctx, cancel := context.WithDeadline(ctx, start.Add(out.due+patience))
			defer cancel()
			out.sent = time.Since(start)
			out.backend, out.err = o.send(ctx)
			out.done = time.Since(start)
		})
	}
	requests.Wait()
	for conn := o.takeIdle(); conn != nil; conn = o.takeIdle() {
		_ = conn.Close()
	}
	if all.count(func(o outcome) bool { return errors.Is(o.err, errWrongBody) }) > 0 {
		return nil, errWrongBody
	}
	return all, context.Cause(ctx)
}

func (o *offer) send(ctx context.Context) (backend string, err error) {
	conn := o.takeIdle()
	if conn == nil {
		if conn, err = o.site.connect(ctx, &net.Dialer{Control: resetOnClose}); err != nil {
			return "", err
		}
	}
	header, err := expect(ctx, conn, o.url, nil, o.want)
	if err != nil && !isRefusal(err) {
		_ = conn.Close()
		return "", err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.idle = append(o.idle, conn)
	return header.Get(backendField), err
}

// takeIdle returns the open connection that was used last, or nil.
func (o *offer) takeIdle() *http.ClientConn {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.idle) > 0 {
		conn := o.idle[len(o.idle)-1]
		o.idle = o.idle[:len(o.idle)-1]
		if conn.Err() == nil {
			return conn
		}
	}
	return nil
}

func isRefusal(err error) bool { return errors.As(err, new(statusError)) }

func (o outcome) failed() bool { return o.err != nil }

func (all outcomes) count(match func(outcome) bool) float64 {
	var n float64
	for _, o := range all {
		if match(o) {
			n++
		}
	}
	return n
}

// latencies are those of the good replies that were due from a time on, in milliseconds since they were due.
func (all outcomes) latencies(from time.Duration) []float64 {
	var ms []float64
	for _, o := range all {
		if !o.failed() && o.due >= from {
			ms = append(ms, millis(o.done-o.due))
		}
	}
	return ms
}

// goodPerSecond goes by when replies arrived, so that a backlog served afterwards does not count.
func (all outcomes) goodPerSecond(from, to time.Duration) float64 {
	return all.count(func(o outcome) bool { return !o.failed() && from <= o.done && o.done < to }) / (to - from).Seconds()
}

// lateness is the p99 of how far the generator was behind its schedule, in milliseconds.
func (all outcomes) lateness() float64 {
	ms := make([]float64, len(all))
	for i, o := range all {
		ms[i] = millis(o.sent - o.due)
	}
	return p99(ms)
}
