package stream

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// Each record costs an fsync, while an atomic batch costs about seven and writes its data twice.
	batchFrom      = 7
	batchUnder     = 128 << 10 // bytes of the average record
	maxBatch       = 1000
	maxBatchBytes  = 8 << 20
	recordOverhead = 100 // what the server stores beside a subject and data
)

// Append adds records of at most [MaxRecord] bytes, in order, and fills in their sequence numbers. After an
// error or a crash, those that are there are the first ones.
func (j *Journal) Append(records ...Record) error {
	for len(records) > 0 {
		n, size := 0, 0
		for ; n < min(len(records), maxBatch) && size < maxBatchBytes; n++ {
			size += len(records[n].Data)
		}
		atomic := n >= batchFrom && size/n < batchUnder
		if size += n * recordOverhead; atomic {
			size *= 2
		}
		if err := j.change(size, func(ctx context.Context) error { return j.commit(ctx, records[:n], atomic) }); err != nil {
			return err
		}
		records = records[n:]
	}
	return nil
}

func (j *Journal) commit(ctx context.Context, records []Record, atomic bool) error {
	last, batch := j.Last(), ""
	if atomic {
		batch = rand.Text()
	}
	for i, r := range records {
		final := i == len(records)-1
		msg := &nats.Msg{Subject: j.prefix + r.Subject, Data: r.Data, Header: nats.Header{}}
		if i == 0 || !atomic { // so that nothing is stored behind a record that this process does not know of
			msg.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(last+uint64(i), 10))
		}
		if atomic {
			msg.Header.Set("Nats-Batch-Id", batch)
			msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		}
		if atomic && final {
			msg.Header.Set("Nats-Batch-Commit", "1")
		}
		if err := j.send(ctx, msg, final); err != nil {
			return err
		}
	}
	if err := j.folder.sync(); err != nil {
		return err
	}
	for i := range records {
		records[i].Seq = last + uint64(i) + 1
		j.note(records[i])
	}
	return nil
}

// send waits for the server's word only on the final message, which fails if an earlier one has.
func (j *Journal) send(ctx context.Context, msg *nats.Msg, final bool) error {
	if !final {
		return j.engine.conn.PublishMsg(msg)
	}
	reply, err := j.engine.conn.RequestMsgWithContext(ctx, msg)
	if err != nil {
		return err
	}
	var confirm struct{ Error *jetstream.APIError }
	if err := json.Unmarshal(reply.Data, &confirm); err != nil || confirm.Error == nil {
		return err
	}
	return confirm.Error
}

func (j *Journal) note(r Record) {
	j.bytes.Add(int64(len(r.Subject) + len(r.Data) + recordOverhead))
	j.counting.Lock()
	j.counts[r.Subject]++
	j.counting.Unlock()
	if j.follower != nil {
		j.follower(r)
	}
	j.last.Store(r.Seq)
}
