package stream

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// Each record costs an fsync, while an atomic batch costs about seven and writes its data twice.
	batchFrom      = 7
	batchUnder     = 128 << 10                                    // bytes of the average record
	maxBatch       = 1000 - MaxRecord/(leastPayload-headroom) - 1 // which leaves room for the last record's parts
	maxBatchBytes  = 8 << 20
	recordOverhead = 100 // what the server stores beside a subject and data
)

const (
	// partsHeader counts the parts of a record that is larger than an external server's messages.
	partsHeader = "Weir-Parts"
	// writeHeader tells one write to a shared journal from all others.
	writeHeader = "Weir-Write"
)

func (j *Journal) partPrefix(part int) string { return j.root + strconv.Itoa(part) + "." }

// Append adds records of at most [MaxRecord] bytes, in order, and fills in their sequence numbers. After an
// error or a crash, those that are there are the first ones.
func (j *Journal) Append(records ...Record) error {
	partSize := int(max(j.engine.conn.MaxPayload(), leastPayload)) - headroom
	if j.engine.host != nil {
		partSize = MaxRecord
	}
	for len(records) > 0 {
		var parts []*nats.Msg
		n, size := 0, 0
		for ; n < len(records) && len(parts) < maxBatch && size < maxBatchBytes; n++ {
			parts = j.split(parts, &records[n], partSize)
			size += len(records[n].Data)
		}
		// On a shared engine a write that was given up may yet take the first one's place, and let the others in behind it.
		atomic := n >= batchFrom && size/n < batchUnder || j.engine.shared != nil && len(parts) > 1
		size += n * recordOverhead
		if atomic {
			size *= 2
		}
		write := rand.Text()
		if err := j.change(size, func(ctx context.Context) error { return j.commit(ctx, records[:n], parts, atomic, write) }); err != nil {
			return err
		}
		records = records[n:]
	}
	return nil
}

// split appends a record's messages.
func (j *Journal) split(parts []*nats.Msg, r *Record, size int) []*nats.Msg {
	first := &nats.Msg{Subject: j.prefix + r.Subject, Data: r.Data[:min(len(r.Data), size)], Header: nats.Header{}}
	parts = append(parts, first)
	r.more = 0
	for data := range slices.Chunk(r.Data[len(first.Data):], size) {
		r.more++
		first.Header.Set(partsHeader, strconv.Itoa(1+r.more))
		parts = append(parts, &nats.Msg{Subject: j.partPrefix(r.more) + r.Subject, Data: data, Header: nats.Header{}})
	}
	return parts
}

// commit may be called again for the same write, which is stored once.
func (j *Journal) commit(ctx context.Context, records []Record, parts []*nats.Msg, atomic bool, write string) error {
	last := j.Last()
	if j.engine.shared != nil {
		parts[len(parts)-1].Header.Set(writeHeader, write)
	}
	err := j.sendAll(ctx, parts, last, atomic)
	if j.engine.shared != nil && hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence, errWrongSequence) {
		err = j.findWrite(ctx, write, last+1, last+uint64(len(parts)))
	}
	if err != nil {
		return err
	}
	if err := j.folder.sync(); err != nil {
		return err
	}
	for i := range records {
		records[i].Seq = last + 1
		last = records[i].end()
		j.note(records[i])
	}
	return nil
}

func (j *Journal) sendAll(ctx context.Context, parts []*nats.Msg, last uint64, atomic bool) error {
	batch := rand.Text()
	for i, msg := range parts {
		final := i == len(parts)-1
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
		if _, err := j.engine.send(ctx, msg, final); err != nil {
			return err
		}
	}
	return nil
}

// findWrite returns nil if what has taken a write's place is an earlier try of that write.
func (j *Journal) findWrite(ctx context.Context, write string, first, last uint64) error {
	info, err := j.engine.js.Stream(ctx, j.config.Name)
	if err != nil {
		return err
	}
	switch end := info.CachedInfo().State.LastSeq; {
	case end+1 < first:
		return final{errBehind}
	case end < first: // it is still being voted on
		return errSilent
	case end == last:
		if msg, err := j.stream.GetMsg(ctx, last); err != nil || msg.Header.Get(writeHeader) == write {
			return err
		}
	}
	return final{ErrLateArrivals}
}

// send waits for the server's word only on the final message, which fails if an earlier one has.
func (e *Engine) send(ctx context.Context, msg *nats.Msg, final bool) (seq uint64, err error) {
	if !final {
		return 0, e.conn.PublishMsg(msg)
	}
	reply, err := e.conn.RequestMsgWithContext(ctx, msg)
	if errors.Is(err, nats.ErrNoResponders) {
		return 0, errors.New("the store has no leader")
	} else if err != nil {
		return 0, err
	}
	var confirm struct {
		Seq   uint64
		Error *jetstream.APIError
	}
	if err := json.Unmarshal(reply.Data, &confirm); err != nil || confirm.Error == nil {
		return confirm.Seq, err
	}
	return 0, confirm.Error
}

func (j *Journal) note(r Record) {
	j.bytes.Add(int64(len(r.Subject) + len(r.Data) + recordOverhead))
	j.counting.Lock()
	j.counts[r.Subject]++
	if j.engine.shared != nil {
		j.lasts[r.Subject] = r.Seq
	}
	j.counting.Unlock()
	if j.follower != nil {
		j.follower(r)
	}
	j.last.Store(r.end())
}
