package stream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	readRecords = 1000
	readBytes   = 256 << 10
	// readsAtOnce keeps what is on its way below what the server lets a connection have pending.
	readsAtOnce = 6
)

// A Reader goes once through a stretch of a journal. It is not safe for concurrent use.
type Reader struct {
	*sequence
	subjects       []string
	after, through uint64

	consumer  string // on the server; empty if there is none
	delivered uint64 // by that consumer
	large     bool   // the last record came near readBytes
	singly    int    // how many more to ask a shared stream's leader for, before a consumer is worth making
}

// Read returns a reader of the records with these subjects, in which * and > are wildcards. Close it when done.
func (s *sequence) Read(after, through uint64, subjects ...string) *Reader {
	r := &Reader{sequence: s, after: after, through: through, singly: fewRecords}
	if len(subjects) == 0 {
		r.through = 0
	}
	for _, subject := range subjects {
		r.subjects = append(r.subjects, s.prefix+subject)
	}
	return r
}

// All yields the remaining records or an error, and closes the reader.
func (r *Reader) All() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		defer r.Close()
		for {
			records, err := r.Next()
			if err != nil {
				yield(Record{}, err)
			}
			for _, record := range records {
				if !yield(record, nil) {
					return
				}
			}
			if len(records) == 0 {
				return
			}
		}
	}
}

func (r *Reader) each(visit func(Record) error) error {
	for record, err := range r.All() {
		if err == nil {
			err = visit(record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Next returns some more records, or none at the end. It may be called again after an error.
func (r *Reader) Next() (records []Record, err error) {
	if r.after >= r.through {
		return nil, nil
	}
	slots := r.engine.reads
	slots <- struct{}{}
	defer func() { <-slots }()
	if r.engine.shared != nil {
		return r.nextShared()
	}
	ctx, cancel := context.WithTimeout(r.engine.calls(), startTimeout)
	defer cancel()
	if r.consumer != "" {
		if records, _ = r.pull(ctx); len(records) > 0 {
			return records, nil
		}
		r.Close() // it may have expired, or not have heard of the latest records: only a new one is believed
	}
	if r.after < r.through {
		err = r.open(ctx)
	}
	if err == nil && r.after < r.through {
		records, err = r.pull(ctx)
	}
	if len(records) > 0 {
		return records, nil
	}
	return nil, err
}

func (r *Reader) open(ctx context.Context) error {
	config := jetstream.ConsumerConfig{
		Name: rand.Text(), DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.after + 1, FilterSubjects: r.subjects,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: time.Minute,
	}
	_, err := r.engine.js.CreateConsumer(ctx, r.config.Name, config)
	if err == nil {
		r.consumer, r.delivered = config.Name, 0
	}
	return err
}

// pull asks for records up to a size, or for one whatever its size.
func (r *Reader) pull(ctx context.Context) (records []Record, err error) {
	if !r.large {
		records, err = r.request(ctx, readRecords, readBytes)
	}
	if err == nil && len(records) == 0 && r.after < r.through {
		records, err = r.request(ctx, 1, 0)
	}
	r.large = len(records) == 1 && len(records[0].Data) > readBytes/2
	if err != nil {
		r.Close()
	}
	return records, err
}

// request is not the client library's Fetch, which cannot both limit bytes and return at once.
func (r *Reader) request(ctx context.Context, count, size int) (records []Record, err error) {
	conn := r.engine.conn
	replies := make(chan *nats.Msg, count+1)
	inbox, err := conn.ChanSubscribe(conn.NewInbox(), replies)
	if err != nil {
		return nil, err
	}
	defer inbox.Unsubscribe() //nolint:errcheck // the records are in hand
	err = conn.PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+r.config.Name+"."+r.consumer, inbox.Subject,
		fmt.Appendf(nil, `{"batch":%d,"max_bytes":%d,"no_wait":true}`, count, size))
	// The server sends no status after records that come to exactly the count, or exactly the size.
	for got := 0; err == nil && len(records) < count && (size == 0 || got < size) && r.after < r.through; {
		select {
		case <-ctx.Done():
			return records, context.Cause(ctx)
		case msg := <-replies:
			if msg.Reply == "" {
				return records, statusError(msg)
			}
			got += msg.Size()
			records, err = r.take(records, msg)
		}
	}
	return records, err
}

// statusError returns nil for the statuses that only end a request.
func statusError(msg *nats.Msg) error {
	status, text := msg.Header.Get("Status"), msg.Header.Get("Description")
	if status == "404" || status == "408" || strings.Contains(text, "MaxBytes") || text == "Batch Completed" {
		return nil
	}
	return fmt.Errorf("the store answered a read with %s %s", status, text)
}

func (r *Reader) take(records []Record, msg *nats.Msg) ([]Record, error) {
	meta, err := msg.Metadata()
	r.delivered++
	if err != nil {
		return records, err
	}
	if meta.Sequence.Consumer != r.delivered || meta.Sequence.Stream <= r.after {
		return records, errors.New("a record was lost on its way from the store")
	}
	record, err := r.recordOf(msg, meta.Sequence.Stream, meta.Timestamp)
	if err != nil {
		return records, err
	}
	return r.pass(records, record), nil
}

// pass goes on to a record, and appends it unless it is beyond the end.
func (r *Reader) pass(records []Record, record Record) []Record {
	r.after = record.end()
	if record.Seq > r.through {
		return records
	}
	return append(records, record)
}

// Close frees the reader's place on the server.
func (r *Reader) Close() {
	if r.consumer != "" { // which expires if this is lost
		conn := r.engine.conn
		_ = conn.PublishRequest("$JS.API.CONSUMER.DELETE."+r.config.Name+"."+r.consumer, conn.NewInbox(), nil)
	}
	r.consumer = ""
}
