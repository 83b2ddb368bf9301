package rabbitmq

import (
	"cmp"
	"slices"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/pack"
)

// A serial names one message that weir has published. Later ones are higher.
type serial struct{ epoch, n int64 }

func (s serial) compare(other serial) int {
	return cmp.Or(cmp.Compare(s.epoch, other.epoch), cmp.Compare(s.n, other.n))
}

func (s serial) write(w *pack.Writer) {
	w.Int(s.epoch)
	w.Int(s.n)
}

func readSerial(r *pack.Reader) serial { return serial{r.Int(), r.Int()} }

// An entry is a message that has been received.
type entry struct {
	bus.Delivery
	size int
	// A plain client's message has no serial, but a digest of its content.
	serial  serial
	digest  uint64
	returns int64 // to the queue, by the broker's count
	// lease is the broker's tag for it on the present channel, or zero. It never leaves the engine.
	lease uint64
	acked bool
}

func (e *entry) isOwn() bool { return e.serial != serial{} }

// A hand holds the messages that are not acked, through the loss of a channel, and knows them when they come again.
type hand struct {
	entries map[uint64]*entry // by the bus's tag
	lastTag uint64
	own     map[serial]*entry
	// gone were acked lately, which the broker may not have heard, or may have lost in a crash.
	gone, longGone map[serial]bool
	// strays are plain clients' messages that the broker is about to deliver again. Two that are alike may be two
	// events, so one is forgotten as soon as its ack is sent.
	strays map[uint64][]*entry
}

func newHand() hand {
	return hand{entries: map[uint64]*entry{}, own: map[serial]*entry{}, gone: map[serial]bool{}, strays: map[uint64][]*entry{}}
}

// What a delivery turns out to be.
type finding uint8

const (
	fresh   finding = iota
	resumed         // one in hand, which has its lease now
	spent           // one to ack at once
)

func (h *hand) take(e *entry, redelivered bool) finding {
	var known *entry
	if e.isOwn() {
		known = h.own[e.serial]
		if h.gone[e.serial] || h.longGone[e.serial] {
			return spent
		}
	} else if alike := h.strays[e.digest]; len(alike) > 0 && redelivered {
		known = alike[0]
		h.strays[e.digest] = alike[1:]
	}
	switch {
	case known == nil:
		h.lastTag++
		e.Tag = h.lastTag
		h.entries[h.lastTag] = e
		if e.isOwn() {
			h.own[e.serial] = e
		}
		return fresh
	case known.acked || known.lease != 0: // the latter has been published twice
		return spent
	}
	known.lease = e.lease
	return resumed
}

// ack returns the entry with this tag, if there is one.
func (h *hand) ack(tag uint64) *entry {
	e := h.entries[tag]
	if e != nil {
		delete(h.entries, tag)
		e.acked = true
		if e.isOwn() {
			delete(h.own, e.serial)
			h.gone[e.serial] = true
		}
	}
	return e
}

// loseChannel ends all leases: those in hand, and those whose acks have not been sent.
func (h *hand) loseChannel(unsent []*entry) {
	leased := slices.Clone(unsent)
	for _, e := range h.entries {
		leased = append(leased, e)
	}
	slices.SortFunc(leased, func(a, b *entry) int { return cmp.Compare(a.Tag, b.Tag) })
	for _, e := range leased {
		if e.lease != 0 && !e.isOwn() {
			h.strays[e.digest] = append(h.strays[e.digest], e)
		}
		e.lease = 0
	}
}

// age forgets the older of the acked messages.
func (h *hand) age() { h.gone, h.longGone = map[serial]bool{}, h.gone }

// restoreOrder sorts what has come at the start of a channel. A broker keeps returned messages in the order of their
// return. Those of weir have their serials, and of others the earlier ones have been returned more often.
func restoreOrder(entries []*entry) {
	slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Compare(b.returns, a.returns) })
	own := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return !e.isOwn() })
	slices.SortFunc(own, func(a, b *entry) int { return a.serial.compare(b.serial) })
	for i, e := range entries {
		if e.isOwn() {
			entries[i], own = own[0], own[1:]
		}
	}
}
