package jobs

import (
	"iter"

	"github.com/weirproxy/weir/internal/pack"
	"github.com/weirproxy/weir/internal/stream"
)

// fullRecord is small, since looking up one job reads its whole record.
const fullRecord = 128 << 10

// A batch is records in the making.
type batch struct {
	records []stream.Record
	scratch pack.Writer
}

func (b *batch) add(j *Job) {
	b.scratch = b.scratch[:0]
	j.appendTo(&b.scratch)
	b.addStored(b.scratch)
}

func (b *batch) addStored(stored []byte) {
	if n := len(b.records); n == 0 || len(b.records[n-1].Data) >= fullRecord {
		b.records = append(b.records, stream.Record{Subject: subject})
	}
	(*pack.Writer)(&b.records[len(b.records)-1].Data).Bytes(stored)
}

func (j *Jobs) journalFor(ended bool) *cachedJournal {
	if ended {
		return &j.history
	}
	return &j.pending
}

// follow is how the index learns of a record, whether it is new or found at a start.
func (j *Jobs) follow(ended bool) func(stream.Record) {
	return func(record stream.Record) {
		j.journalFor(ended).keep(record.Seq, record.Data)
		now := micros()
		j.mu.Lock()
		defer j.mu.Unlock()
		for at, head := range headsIn(record, ended) {
			if void := j.apply(head, at, now); void != nil {
				j.voided = append(j.voided, void)
			}
		}
	}
}

// headsIn yields the start of each job in a record, which is good until the next.
func headsIn(record stream.Record, ended bool) iter.Seq2[location, *Job] {
	return func(yield func(location, *Job) bool) {
		head := new(Job)
		for r := (pack.Reader{Rest: record.Data}); len(r.Rest) > 0 && r.Err() == nil; {
			stored := r.Bytes()
			*head = Job{}
			head.readHead(&pack.Reader{Rest: stored})
			if !yield(location{record.Seq, uint32(len(record.Data) - len(r.Rest) - len(stored)), uint32(len(stored)), ended}, head) {
				return
			}
		}
	}
}
