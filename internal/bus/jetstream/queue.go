package jetstream

import (
	"cmp"
	"log/slog"
	"slices"
	"sync"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/stream"
	"github.com/weirproxy/weir/internal/topic"
)

// A group that keeps up is handed new records in memory. One that has left this much unfetched reads the journal.
const (
	maxFresh    = 2 << 20
	maxAllFresh = 32 << 20 // past which each group has one record at most
	freshCost   = 100      // of a record, beside its data
	fetchSize   = 256 << 10
)

// A queue is one group's view of the journal.
type queue struct {
	engine   *Engine
	group    string
	arrivals chan struct{}
	topics   topic.Patterns // under engine.publishing

	// These are Fetch's own.
	reader     *stream.Reader
	readingTo  uint64
	unreloaded []*record // those that were open before a restart

	// The rest is under engine.mu.
	position
	changed, isNew bool
	fresh          []*arrival // the next to fetch
	freshBytes     int
	behind         bool   // there are more after those
	fetched        uint64 // the last record that was fetched
	lastTag        uint64
	passed         int // bytes fetched
}

// An arrival is a record of the journal, which the groups that are handed it in memory decode once between them.
type arrival struct {
	stream.Record
	once    sync.Once
	decoded record
	holders int // under engine.mu
}

// hold counts the groups that have yet to fetch an arrival.
func (e *Engine) hold(a *arrival, change int) {
	before := min(a.holders, 1)
	a.holders += change
	e.freshBytes += (min(a.holders, 1) - before) * (len(a.Data) + freshCost)
}

func (a *arrival) open() *record {
	a.once.Do(func() { a.decoded.decode(a.Data) })
	d := a.decoded
	return &record{seq: a.Seq, origin: a.Seq, open: slices.Clone(d.open), left: d.left, messages: slices.Clone(d.messages), sizes: d.sizes}
}

// A record is one that a group has fetched, and not acked all of.
type record struct {
	seq    uint64 // where it is
	origin uint64 // where it was fetched from, if since the start
	open   bitmap
	left   int

	messages []*message.Message // nil once acked
	sizes    []int32
	tag      uint64 // of the first
	passed   int    // the queue's, when the record came to be where it is
	rounds   int    // of trimming, since then
}

func newQueue(e *Engine, group string, p position) *queue {
	return &queue{
		engine: e, group: group, arrivals: make(chan struct{}, 1), position: p,
		fetched: p.touched, behind: p.last > p.touched, unreloaded: slices.Clone(p.records),
	}
}

func (q *queue) arrive(r *arrival, count, bytes int) {
	q.count += count
	q.bytes += bytes
	q.last = r.Seq
	q.changed = true
	if q.freshBytes >= maxFresh || q.freshBytes > 0 && q.engine.freshBytes >= maxAllFresh {
		q.behind = true
	}
	if !q.behind {
		q.engine.hold(r, 1)
		q.fresh = append(q.fresh, r)
		q.freshBytes += len(r.Data) + freshCost
	}
	clock.Nudge(q.arrivals)
}

func (q *queue) Arrivals() <-chan struct{} { return q.arrivals }

func (q *queue) Backlog() (messages int, bytes int64) {
	q.engine.mu.Lock()
	defer q.engine.mu.Unlock()
	return q.count, int64(q.bytes)
}

func (q *queue) Sync() error { return q.engine.save() }

func (q *queue) Fetch() (deliveries []bus.Delivery, err error) {
	if len(q.unreloaded) > 0 {
		if deliveries, err = q.reload(); len(deliveries) > 0 || err != nil {
			return deliveries, err
		}
	}
	stored, err := q.next()
	if len(stored) == 0 {
		return nil, err
	}
	records := make([]*record, len(stored))
	for i, s := range stored {
		records[i] = s.open()
	}
	q.engine.mu.Lock()
	defer q.engine.mu.Unlock()
	q.records = append(q.records, records...)
	q.fetched = stored[len(stored)-1].Seq
	return q.tagAll(records), nil
}

// next returns the next records, from memory or else from the journal.
func (q *queue) next() (arrivals []*arrival, _ error) {
	for {
		if q.reader != nil {
			if records, err := q.reader.Next(); len(records) > 0 || err != nil {
				for _, r := range records {
					arrivals = append(arrivals, &arrival{Record: r})
				}
				return arrivals, err
			}
			q.reader.Close()
			q.reader = nil
		}
		if records := q.takeFresh(); q.reader == nil {
			return records, nil
		}
	}
}

// takeFresh starts a reader if there are none, and the queue is behind.
func (q *queue) takeFresh() []*arrival {
	q.engine.mu.Lock()
	defer q.engine.mu.Unlock()
	if q.fetched < q.readingTo {
		slog.Error("messages are missing from the store", "group", q.group)
		q.fetched = q.readingTo
	}
	n := 0
	for rest := q.freshBytes - fetchSize; n < len(q.fresh) && q.freshBytes > rest; n++ {
		q.freshBytes -= len(q.fresh[n].Data) + freshCost
		q.engine.hold(q.fresh[n], -1)
	}
	records := slices.Clone(q.fresh[:n])
	q.fresh = slices.Delete(q.fresh, 0, n)
	q.behind = q.behind && q.fetched < q.last
	if q.behind && n == 0 {
		q.readingTo = q.last
		q.reader = q.engine.messages.Read(q.fetched, q.last, q.engine.segments.filtersFor(q.number, q.fetched)...)
	}
	return records
}

// reload fetches some of the records that were open before a restart.
func (q *queue) reload() ([]bus.Delivery, error) {
	var records []*record
	for size := 0; len(records) < len(q.unreloaded) && size < fetchSize; {
		r := q.unreloaded[len(records)]
		data, err := q.engine.messages.Get(r.seq)
		if err != nil {
			return nil, err
		}
		if data == nil {
			slog.Error("messages are missing from the store", "group", q.group)
		} else {
			size += len(data) + freshCost
		}
		loaded := record{open: r.open}
		loaded.decode(data)
		q.engine.mu.Lock()
		r.messages = loaded.messages
		r.sizes = loaded.sizes
		r.left = loaded.left
		q.engine.mu.Unlock()
		records = append(records, r)
	}
	q.unreloaded = q.unreloaded[len(records):]
	q.engine.mu.Lock()
	defer q.engine.mu.Unlock()
	return q.tagAll(records), nil
}

// decode reads the messages that are open, which is all if the record is new.
func (r *record) decode(data []byte) {
	isNew := r.open == nil
	for stored := range message.In(data) {
		var m *message.Message
		if i := len(r.messages); isNew || r.open.has(i) {
			m, r.left = stored.Decode(), r.left+1
		}
		r.messages = append(r.messages, m)
		r.sizes = append(r.sizes, int32(len(stored)))
	}
	if isNew {
		r.open = fullBitmap(len(r.messages))
	}
}

func (q *queue) tagAll(records []*record) []bus.Delivery {
	count := 0
	for _, r := range records {
		count += r.left
	}
	deliveries := make([]bus.Delivery, 0, count)
	for _, r := range records {
		r.tag, r.passed = q.lastTag+1, q.passed
		for i, m := range r.messages {
			q.lastTag++
			if m != nil {
				deliveries = append(deliveries, bus.Delivery{Message: m, Tag: q.lastTag})
				q.passed += int(r.sizes[i])
			}
		}
	}
	return deliveries
}

func (q *queue) Ack(tags ...uint64) {
	q.engine.mu.Lock()
	defer q.engine.mu.Unlock()
	for _, tag := range tags {
		after, _ := slices.BinarySearchFunc(q.records, tag, func(r *record, tag uint64) int {
			if r.tag == 0 { // it and all after it have yet to be fetched
				return 1
			}
			return cmp.Or(cmp.Compare(r.tag, tag), -1) // never equal, so this finds the first record after the tag
		})
		if after == 0 {
			continue
		}
		r := q.records[after-1]
		if i := int(tag - r.tag); i < len(r.messages) && r.messages[i] != nil {
			r.messages[i], r.left = nil, r.left-1
			r.open.clear(i)
			q.count--
			q.bytes -= int(r.sizes[i])
			q.touched = max(q.touched, r.origin)
			q.changed = true
		}
	}
}

// tidy forgets the records that are all acked.
func (q *queue) tidy() {
	q.records = slices.DeleteFunc(q.records, func(r *record) bool { return r.left == 0 && r.tag != 0 })
	if q.count != 0 && len(q.records) == 0 && q.fetched >= q.last { // which only a damaged store can cause
		q.count, q.bytes, q.changed = 0, 0, true
	}
}

// floor returns the first record that the queue needs.
func (q *queue) floor() uint64 {
	floor := q.engine.through + 1
	if q.fetched < q.last {
		floor = q.fetched + 1
	}
	for _, r := range q.records {
		floor = min(floor, r.seq)
	}
	return floor
}
