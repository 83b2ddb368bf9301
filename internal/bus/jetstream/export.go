package jetstream

import (
	"errors"
	"maps"
	"slices"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/stream"
)

// A span is the records after one and up to another.
type span struct{ after, through uint64 }

func (p span) isEmpty() bool { return p.after >= p.through }

func (p span) meets(s *segment) bool { return !p.isEmpty() && s.end > p.after && s.start < p.through }

// An export is what the groups had not acked at one time. Those records are not dropped until it has read them.
type export struct {
	engine *Engine
	debts  map[int]*debt
	needed span
}

// A debt is what one group had not acked.
type debt struct {
	group string
	// early are the first records in the group's order, which have been carried behind later ones.
	early   []record
	open    map[uint64]bitmap // the others that it has fetched
	fetched uint64
}

// Export implements [bus.Exporter].
func (e *Engine) Export() bus.Export {
	e.mu.Lock()
	defer e.mu.Unlock()
	x := &export{engine: e, debts: map[int]*debt{}, needed: span{after: e.through}}
	for number, q := range e.numbered {
		d := &debt{group: q.group, open: map[uint64]bitmap{}, fetched: q.fetched}
		next := q.fetched + 1
		if q.fetched < q.last {
			x.needed = span{min(x.needed.after, q.fetched), max(x.needed.through, q.last)}
		}
		for _, r := range slices.Backward(q.records) {
			switch {
			case r.left == 0 && r.tag != 0:
				continue
			case r.seq < next && d.early == nil:
				d.open[r.seq] = slices.Clone(r.open)
				next = r.seq
			default:
				d.early = append(d.early, record{seq: r.seq, open: slices.Clone(r.open)})
			}
			x.needed = span{min(x.needed.after, r.seq-1), max(x.needed.through, r.seq)}
		}
		slices.Reverse(d.early)
		x.debts[number] = d
	}
	e.pinned = x.needed
	return x
}

func (x *export) pin(p span) {
	x.engine.mu.Lock()
	defer x.engine.mu.Unlock()
	x.engine.pinned = p
}

func (x *export) Close() { x.pin(span{}) }

var errMissing = errors.New("messages are missing from the store")

func (x *export) Walk(visit func(message.Stored, []string) error) error {
	for _, number := range slices.Sorted(maps.Keys(x.debts)) {
		d := x.debts[number]
		for _, r := range d.early {
			data, err := x.engine.messages.Get(r.seq)
			if err == nil && data == nil {
				err = errMissing
			}
			if err == nil {
				err = visitOpen(data, []share{{d.group, r.open}}, visit)
			}
			if err != nil {
				return err
			}
		}
	}
	rest := x.needed
	var s *segment
	for r, err := range x.engine.messages.Read(rest.after, rest.through, ">").All() {
		if err != nil {
			return err
		}
		if s == nil || s.subject != r.Subject {
			s = parseSegment(r.Subject)
		}
		if err := visitOpen(r.Data, x.sharesIn(r.Seq, s), visit); err != nil {
			return err
		}
		rest.after = r.Seq
		x.pin(rest)
	}
	if !rest.isEmpty() {
		return errMissing
	}
	return nil
}

// A share is the messages of a record that a group waits for, which is all if open is nil.
type share struct {
	group string
	open  bitmap
}

func (x *export) sharesIn(seq uint64, s *segment) (shares []share) {
	for _, number := range s.members {
		if d := x.debts[number]; d != nil && (d.open[seq] != nil || seq > d.fetched && !s.audience.isCarried()) {
			shares = append(shares, share{d.group, d.open[seq]})
		}
	}
	return shares
}

func visitOpen(data []byte, shares []share, visit func(message.Stored, []string) error) error {
	var groups []string
	i := 0
	for stored := range message.In(data) {
		groups = groups[:0]
		for _, s := range shares {
			if s.open == nil || s.open.has(i) {
				groups = append(groups, s.group)
			}
		}
		i++
		if len(groups) > 0 {
			if err := visit(stored, groups); err != nil {
				return err
			}
		}
	}
	return nil
}

// Backlog returns the sum of the groups' backlogs in a store. It reads their positions and the log's tail, and changes
// neither. Call [stream.Engine.Expect] first.
func Backlog(store *stream.Engine) (messages int, err error) {
	e, err := openJournals(store, stream.Bookkeeping) // so that this handle is not counted
	if err != nil {
		return 0, err
	}
	for _, q := range e.queues {
		messages += q.count
	}
	for r, err := range e.messages.Read(e.through, e.messages.Last(), ">").All() {
		if err != nil {
			return 0, err
		}
		s := parseSegment(r.Subject)
		for _, number := range s.members {
			if q := e.numbered[number]; q != nil && r.Seq > q.through && !s.audience.isCarried() {
				messages += len(slices.Collect(message.In(r.Data)))
			}
		}
	}
	return messages, nil
}
