package rabbitmq

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/pack"
	"github.com/weirproxy/weir/internal/stream"
)

const (
	fullRecord = 768 << 10
	trimEvery  = time.Second
)

// The outbox has each message with an idempotency key before the broker does. The broker and the store share no
// write, so after a crash between the two the next start finishes the publish, and a retry is a duplicate.
type outbox struct {
	journal *stream.Journal
	// landed is the last record of a flight that is over.
	landed  atomic.Uint64
	trimmed uint64
}

// A routed message has its serial and its groups.
type routed struct {
	*message.Message
	serial serial
	groups []string
}

// add stores those of a flight that have keys. Each record starts with the flight's first serial.
func (o *outbox) add(messages []routed) error {
	var records []stream.Record
	var w pack.Writer
	for _, m := range messages {
		if !isKeyed(m.Message) {
			continue
		}
		if len(records) == 0 || len(w) >= fullRecord {
			w = nil
			records = append(records, stream.Record{Subject: "flight"})
			messages[0].serial.write(&w)
		}
		m.serial.write(&w)
		w.Strings(m.groups)
		w.Bytes(message.Append(nil, m.Message))
		records[len(records)-1].Data = w
	}
	return o.journal.Append(records...)
}

// open returns the last flight's messages, if their keys were never saved.
func (o *outbox) open(store *stream.Engine, keys *dedupe.Table) (unfinished []routed, err error) {
	if o.journal, err = stream.OpenJournal(store, "outbox", stream.Bookkeeping); err != nil {
		return nil, err
	}
	var last serial
	for record, err := range o.journal.Read(0, o.journal.Last(), ">").All() {
		if err != nil {
			return nil, err
		}
		r := pack.Reader{Rest: record.Data}
		if flight := readSerial(&r); flight != last {
			last, unfinished = flight, nil
		}
		for len(r.Rest) > 0 && r.Err() == nil {
			unfinished = append(unfinished, routed{serial: readSerial(&r), groups: r.Strings(), Message: message.DecodeOne(r.Bytes())})
		}
	}
	unfinished = slices.DeleteFunc(unfinished, func(m routed) bool {
		_, saved := keys.Find(m.Once.Hash, time.Now())
		return saved || !keys.Covers(m.Published)
	})
	if len(unfinished) == 0 {
		o.land()
	}
	return unfinished, nil
}

func (o *outbox) land() { o.landed.Store(o.journal.Last()) }

func (o *outbox) keepTrim(ctx context.Context) {
	for clock.Sleep(ctx, trimEvery, nil) {
		if through := o.landed.Load(); through > o.trimmed && o.journal.Trim(through) == nil { // or else next time
			o.trimmed = through
		}
	}
}

// finish sends what a crash has cut off, once its groups are declared. Until then nothing else is published.
func (e *Engine) finish(messages []routed) {
	f := newFlight(messages)
	f.abandoned.Store(true)
	e.flight.Store(f)
	e.workers.Go(func() {
		for _, m := range messages {
			for _, group := range m.groups {
				for e.isAwaited(group) {
					if !clock.Sleep(e.running, lookEvery, nil) {
						return
					}
				}
			}
		}
		e.pack(f)
		e.land(f, e.fly(e.running, f))
	})
}

// isAwaited reports whether a group from before the start has yet to be declared.
func (e *Engine) isAwaited(group string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	r := e.ledger.get(group)
	return r.Site != "" && !r.Doomed && e.queues[group] == nil
}
