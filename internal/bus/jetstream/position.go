package jetstream

import (
	"fmt"

	"github.com/weirproxy/weir/internal/pack"
	"github.com/weirproxy/weir/internal/stream"
)

// A position is all that is stored of a queue.
type position struct {
	number int
	// The counts and last take in the journal up to through.
	through      uint64
	count, bytes int
	last         uint64 // the last record for the group
	// touched is the last record of which a message is acked. Up to there, all is acked but what records lists.
	touched uint64
	records []*record
}

// throughSubject holds a sequence number up to which every position is true, though it may state an earlier one.
const throughSubject = "through"

func positionSubject(group string) string { return "group." + stream.Word(group) }

func (q *queue) encode() []byte {
	var w pack.Writer
	w.String(q.group)
	for _, n := range []int64{int64(q.number), int64(q.engine.through), int64(q.count), int64(q.bytes), int64(q.last), int64(q.touched)} {
		w.Int(n)
	}
	before := uint64(0)
	for _, r := range q.records {
		if r.origin <= q.touched {
			w.Int(int64(r.seq - before))
			w.Bytes(r.open)
			before = r.seq
		}
	}
	return w
}

func decodePosition(data []byte) (group string, p position, err error) {
	r := pack.Reader{Rest: data}
	group = r.Text()
	p = position{number: int(r.Int()), through: uint64(r.Int()), count: int(r.Int()), bytes: int(r.Int()), last: uint64(r.Int()), touched: uint64(r.Int())}
	for seq := uint64(0); len(r.Rest) > 0 && r.Err() == nil; {
		seq += uint64(r.Int())
		p.records = append(p.records, &record{seq: seq, open: r.Bytes()})
	}
	return group, p, r.Err()
}

func (e *Engine) readPositions() error {
	last := e.messages.Last()
	for r, err := range e.positions.Read(0, e.positions.Last(), ">").All() {
		if err != nil {
			return err
		}
		if len(r.Data) == 0 { // the group is deleted
			continue
		}
		if r.Subject == throughSubject {
			e.saved = uint64((&pack.Reader{Rest: r.Data}).Int())
			continue
		}
		group, p, err := decodePosition(r.Data)
		if err != nil {
			return fmt.Errorf("the position of group %s: %w", group, err)
		}
		// A journal that has lost its end gives those sequence numbers out again, and their records must be read.
		cut := p.through > last
		p.through = min(p.through, last)
		p.last = min(p.last, last)
		p.touched = min(p.touched, last)
		e.add(group, p).changed = cut
	}
	e.through = min(e.saved, last)
	return nil
}

// save stores the positions that have changed. Concurrent calls share a write.
func (e *Engine) save() error { return e.saveAnd(func() {}) }

// saveAnd calls look while the queues are as it saves them.
func (e *Engine) saveAnd(look func()) (err error) {
	e.saving.Lock()
	defer e.saving.Unlock()
	var records []stream.Record
	var changed []*queue
	e.mu.Lock()
	for _, q := range e.queues {
		q.tidy()
		if q.changed {
			records = append(records, stream.Record{Subject: positionSubject(q.group), Data: q.encode()})
			changed = append(changed, q)
		}
		q.changed = false
	}
	through := e.through
	look()
	e.mu.Unlock()

	if through != e.saved { // last, since it vouches for the others
		var w pack.Writer
		w.Int(int64(through))
		records = append(records, stream.Record{Subject: throughSubject, Data: w})
		err = e.keys.Save() // which a start no longer finds in the records up to there
	}
	if err == nil {
		err = e.positions.Append(records...)
	}
	if err == nil {
		e.saved = through
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, q := range changed {
		if err != nil {
			q.changed = true
		} else {
			q.isNew = false
		}
	}
	return err
}

// forgetDeleted gives back the room of the empty positions that deleted groups leave.
func (e *Engine) forgetDeleted() error {
	e.saving.Lock()
	defer e.saving.Unlock()
	e.mu.Lock()
	groups := len(e.queues)
	e.mu.Unlock()
	return e.positions.Compact(groups)
}
