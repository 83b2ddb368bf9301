package cache

import (
	"math/rand/v2"

	"github.com/weirproxy/weir/internal/pack"
)

// format is the version of what a tier stores. It is in every key, so that versions do not meet.
const format = "1"

// A record is one step of a shard's log.
type record struct {
	id    int64 // random, and not zero
	debts []debt
}

const maxRecordSize = 64 << 10

// recordOf returns a record of the first of some debts.
func recordOf(owed []debt) record {
	n := 0
	for size := 0; n < len(owed) && size < maxRecordSize; n++ {
		size += len(owed[n].name) + 4
	}
	return record{rand.Int64() | 1, owed[:n]}
}

func (r record) encode() (w pack.Writer) {
	w.Int(r.id)
	w.Int(int64(len(r.debts)))
	for _, d := range r.debts {
		w.String(d.name)
		w.Bool(d.prefix)
		w.Bool(d.soft)
	}
	return w
}

func decodeRecord(stored []byte) (r record, ok bool) {
	in := pack.Reader{Rest: stored}
	r.id = in.Int()
	for range in.Count() {
		r.debts = append(r.debts, debt{name: in.Text(), prefix: in.Bool(), soft: in.Bool()})
	}
	return r, in.Err() == nil && r.id != 0
}

// purges returns the hard purge and the soft one.
func (r record) purges() [2]Purge {
	both := [2]Purge{1: {Soft: true}}
	for _, d := range r.debts {
		p := &both[0]
		if d.soft {
			p = &both[1]
		}
		if d.prefix {
			p.Prefixes = append(p.Prefixes, d.name)
		} else {
			p.Tags = append(p.Tags, d.name)
		}
	}
	return both
}
