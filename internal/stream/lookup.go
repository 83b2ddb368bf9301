package stream

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// Get returns one record's data, or nil if it has been dropped.
func (j *Journal) Get(seq uint64) ([]byte, error) {
	return j.get(func(ctx context.Context) (*jetstream.RawStreamMsg, error) { return j.stream.GetMsg(ctx, seq) })
}

func (j *Journal) get(ask func(context.Context) (*jetstream.RawStreamMsg, error)) ([]byte, error) {
	ctx, cancel := context.WithTimeout(j.engine.log.untilComplaint(), startTimeout)
	defer cancel()
	msg, err := ask(ctx)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return msg.Data, nil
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
		if records, size = append(records, r), size+len(r.Data); len(records) == n || size >= pageBytes {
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
	return j.get(func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return j.stream.GetLastMsgForSubject(ctx, j.prefix+subject)
	})
}
