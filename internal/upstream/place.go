package upstream

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/bulkhead"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/exchange"
)

const (
	// An exchange loses its slot once its client has kept it waiting for clientPatience. Each byte earns
	// some of that back, so a client that keeps up 10 MB/s never runs out.
	clientPatience = 100 * time.Millisecond
	earnedPerByte  = 100 * time.Nanosecond
)

// A place is a call's slot in the bulkhead. If a body is streamed either way, it passes to a lease.
type place struct {
	bulkhead *bulkhead.Bulkhead
	slot     bulkhead.Slot
	latency  time.Duration
	lease    *lease
}

func (p *place) leased() *lease {
	if p.lease == nil {
		p.lease = &lease{bulkhead: p.bulkhead, slot: p.slot, latency: p.latency}
	}
	return p.lease
}

// measure records how long the backend took to answer, from when it had the whole request.
func (p *place) measure(sent, answered time.Time) {
	l := p.lease
	p.latency = answered.Sub(sent)
	if l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		if !l.uploaded.IsZero() {
			l.latency = answered.Sub(l.uploaded)
		}
	}
}

// leave gives the slot back, or on to a body that the backend is still sending. Tunnels and event streams
// may last for days, and keep none.
func (p *place) leave(resp *exchange.Response) {
	if d, ok := resp.Body.Stream.(*download); ok && !resp.Header.IsEventStream() {
		d.pace.begin(p.leased())
	} else if p.lease != nil {
		p.lease.end()
	} else {
		p.bulkhead.Release(p.slot, p.latency)
	}
}

// A lease is a slot that a slow client cannot hold against others. A nil lease holds nothing.
type lease struct {
	bulkhead *bulkhead.Bulkhead
	slot     bulkhead.Slot

	mu                 sync.Mutex
	uploaded           time.Time
	latency            time.Duration
	ended, keptWaiting bool
}

func (l *lease) end() {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.ended {
		l.ended = true
		l.bulkhead.Release(l.slot, l.latency)
	}
}

func (l *lease) forfeit() {
	l.mu.Lock()
	l.keptWaiting = true
	l.mu.Unlock()
	l.end()
}

func (l *lease) wasKeptWaiting() bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.keptWaiting
}

// A pace times the waits for a client in one direction. It does nothing until it has begun.
type pace struct {
	lease *lease
	timer *time.Timer
	left  time.Duration
	since time.Time
}

// begin starts the first wait.
func (p *pace) begin(l *lease) {
	*p = pace{l, time.AfterFunc(clientPatience, l.forfeit), clientPatience, clock.Now()}
}

// wait starts a wait, after this many bytes have passed.
func (p *pace) wait(bytes int) {
	if p.timer != nil {
		p.left, p.since = min(p.left+time.Duration(bytes)*earnedPerByte, clientPatience), clock.Now()
		p.timer.Reset(p.left)
	}
}

// resume ends a wait.
func (p *pace) resume() {
	if p.timer == nil {
		return
	}
	running := p.timer.Stop()
	p.left -= clock.Now().Sub(p.since)
	if !running || p.left <= 0 {
		p.timer = nil
		p.lease.forfeit()
	}
}

// stop ends the timing.
func (p *pace) stop() {
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
}

// A pacedBody is a request's body, whose reads are waits for the client.
type pacedBody struct {
	exchange.Stream
	lease *lease
	pace  pace
	last  int
}

func (b *pacedBody) Read(p []byte) (_ int, err error) {
	if b.pace.lease == nil {
		b.pace.begin(b.lease)
	} else {
		b.pace.wait(b.last)
	}
	b.last, err = b.Stream.Read(p)
	b.pace.resume()
	if errors.Is(err, io.EOF) {
		b.lease.mu.Lock()
		defer b.lease.mu.Unlock()
		b.lease.uploaded = clock.Now()
	}
	return b.last, err
}
