package stream

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Get returns one record's data, or nil if it has been dropped.
func (j *Journal) Get(seq uint64) ([]byte, error) {
	r, err := j.lookUp(func(ctx context.Context) (*jetstream.RawStreamMsg, error) { return j.stream.GetMsg(ctx, seq) })
	return r.Data, err
}

// lookUp asks the stream's leader for a record. It returns the zero one if there is none.
func (s *sequence) lookUp(ask func(context.Context) (*jetstream.RawStreamMsg, error)) (r Record, err error) {
	err = s.engine.ask(func(ctx context.Context) error {
		msg, err := ask(ctx)
		r = Record{}
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		r, err = s.recordOf(&nats.Msg{Subject: msg.Subject, Header: msg.Header, Data: msg.Data}, msg.Sequence, msg.Time)
		return err
	})
	return r, err
}

// recordOf returns the record that begins with a message.
func (s *sequence) recordOf(msg *nats.Msg, seq uint64, at time.Time) (Record, error) {
	r := Record{Subject: strings.TrimPrefix(msg.Subject, s.prefix), Data: msg.Data, Seq: seq, at: at, writer: msg.Header.Get(writerHeader)}
	parts, _ := strconv.Atoi(cmp.Or(msg.Header.Get(partsHeader), "1")) // as split has written it
	for ; r.more+1 < parts; r.more++ {
		part, err := s.lookUp(func(ctx context.Context) (*jetstream.RawStreamMsg, error) { return s.stream.GetMsg(ctx, r.end()+1) })
		if part.Seq == 0 {
			return Record{}, cmp.Or(err, errors.New("a record has been dropped as it was read"))
		}
		r.Data = append(r.Data, part.Data...)
	}
	return r, nil
}

// pageBytes is the size at which Oldest returns no further record.
const pageBytes = 4 << 20

// Oldest returns a subject's first records after a sequence number: n, or as many as there are or as fill a page.
func (j *Journal) Oldest(subject string, after uint64, n int) (records []Record, err error) {
	if n = min(n, j.Count(subject)); n == 0 {
		return nil, nil
	}
	size := 0
	for r, err := range j.Read(after, j.Last(), subject).All() {
		if err != nil {
			return nil, err
		}
		records = append(records, r)
		size += len(r.Data)
		if len(records) == n || size >= pageBytes {
			break
		}
	}
	return records, nil
}

// IsPageFull reports whether Oldest has stopped at these records for their size.
func IsPageFull(records []Record) bool {
	size := 0
	for _, r := range records {
		size += len(r.Data)
	}
	return size >= pageBytes
}

// Latest returns the data of a subject's last record, or nil if it has none.
func (j *Journal) Latest(subject string) ([]byte, error) {
	if j.Count(subject) == 0 {
		return nil, nil
	}
	r, err := j.lookUp(func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return j.stream.GetLastMsgForSubject(ctx, j.prefix+subject)
	})
	return r.Data, err
}
