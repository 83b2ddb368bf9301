package bulkhead

import "time"

const (
	tendEvery = 2 * time.Millisecond
	// A queue is long if it would take this long to serve, and half a latency.
	longWait = 50 * time.Millisecond
	// A long queue that has not shrunk for this long, and four latencies, is a surge and not a burst.
	burstLasts = 300 * time.Millisecond
	// So is one that is still growing past this length and this wait.
	floodLength = 512
	floodWait   = time.Second
	// In a surge a request waits for this long, or one latency.
	shortWait = 5 * time.Millisecond
)

// A surge is what an automatic bulkhead knows of its queue. A burst is served in full, however long that
// takes. In a surge most requests will never be served, and they are better told at once.
type surge struct {
	tending  bool
	shedding bool

	since               time.Time // when the queue was last judged, and these began:
	peak, served, sheds int
}

// newestFirst reports whether the queue is served from its end. If not all can be served soon, that
// keeps those that are served quick.
func (b *Bulkhead) newestFirst() bool { return b.auto != nil && (b.auto.shedding || b.isLong()) }

// reserved returns how many slots are not for waiters. In a surge one is kept for the next to arrive,
// who has lost no time yet. That matters where the limit is so low that it leaves no time to lose.
func (b *Bulkhead) reserved() int {
	if a := b.auto; a != nil && a.shedding && !a.testing() {
		return 1
	}
	return 0
}

func (b *Bulkhead) isLong() bool {
	return b.auto.latency == 0 || b.backlog() > max(longWait, b.auto.latency/2)
}

func (b *Bulkhead) isFlooded() bool {
	length := b.waiters.Len()
	return length > max(floodLength, b.auto.peak) && b.backlog() > floodWait
}

// backlog returns how long the queue would take to serve.
func (b *Bulkhead) backlog() time.Duration {
	return b.auto.latency * time.Duration(b.waiters.Len()) / time.Duration(b.auto.limit)
}

// watch sees to it that an automatic bulkhead's queue is tended for as long as anyone is in it.
func (b *Bulkhead) watch() {
	a := b.auto
	if a == nil || a.tending || b.waiters.Len() == 0 {
		return
	}
	a.tending = true
	time.AfterFunc(tendEvery, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		a.tending = false
		if b.auto == a {
			b.tend(time.Now())
		}
	})
}

func (b *Bulkhead) tend(now time.Time) {
	a := b.auto
	b.judgeQueue(now)
	for a.shedding && b.waiters.Len() > 0 && now.Sub(b.oldest().since) > max(shortWait, a.base) {
		b.answer(b.oldest(), ErrOverload)
		a.sheds++
	}
	if b.waiters.Len() > 0 {
		a.endure(now)
	}
	b.advance()
}

func (b *Bulkhead) judgeQueue(now time.Time) {
	a, length := b.auto, b.waiters.Len()
	elapsed, period := now.Sub(a.since), max(burstLasts, 4*a.latency)
	switch {
	case a.shedding && elapsed < period:
		return
	case a.shedding:
		a.shedding = a.sheds*10 > a.served && elapsed < 2*period
	case length == 0, !b.isLong(), now.Sub(b.oldest().since) < 2*tendEvery:
	case elapsed < period && !b.isFlooded() || !a.isSaturated(now):
		a.peak = max(a.peak, length)
		return
	default:
		a.shedding = a.peak-length <= a.served/8 // or else it is shrinking
	}
	a.since, a.peak, a.served, a.sheds = now, length, 0, 0
}
