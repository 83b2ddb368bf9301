package message

import (
	"bytes"
	"encoding/binary"
	"iter"
	"time"

	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/pack"
)

// Stored is one message as it is on disk. A record is any number of them, each after its length.
type Stored []byte

const lengthSize = 4

// Append adds a message to a record. A nil one only keeps its place.
func Append(record []byte, m *Message) []byte {
	start := len(record) + lengthSize
	w := pack.Writer(append(record, make([]byte, lengthSize)...))
	if m == nil {
		return w
	}
	if m.Once == (dedupe.Key{}) {
		w.Bytes(nil)
	} else {
		w.Bytes(m.Once.Append(make([]byte, 0, dedupe.KeySize)))
	}
	w.Time(m.Published)
	w.Int(m.Due.UnixMicro() - m.Published.UnixMicro())
	w.String(m.ID)
	w.String(m.Topic)
	w.String(m.Key)
	WriteHeader(&w, m.Header)
	w.Bool(m.IsJSON)
	w.Bytes(m.Data)
	w.String(m.To)
	if m.To != "" {
		w.Int(int64(m.Attempts))
		w.String(m.Error)
		w.Time(m.At)
	}
	binary.BigEndian.PutUint32(w[start-lengthSize:], uint32(len(w)-start))
	return w
}

// In yields the messages of a record, which they borrow from. The place of a nil one is empty.
func In(record []byte) iter.Seq[Stored] {
	return func(yield func(Stored) bool) {
		for len(record) >= lengthSize {
			end := min(lengthSize+int(binary.BigEndian.Uint32(record)), len(record))
			if !yield(record[lengthSize:end]) {
				return
			}
			record = record[end:]
		}
	}
}

// RememberKey adds the message's idempotency key to a table, if it has one.
func (s Stored) RememberKey(keys *dedupe.Table) {
	r := pack.Reader{Rest: s}
	if key := r.Bytes(); len(key) > 0 {
		keys.Remember(dedupe.KeyFrom(key), r.Time())
	}
}

// Decode returns the message. It borrows nothing, so one that waits does not keep its record in memory.
// The store's checksums vouch for the bytes.
func (s Stored) Decode() *Message {
	r := pack.Reader{Rest: bytes.Clone(s)}
	m := &Message{Once: dedupe.KeyFrom(r.Bytes()), Published: r.Time()}
	m.Due = m.Published.Add(time.Duration(r.Int()) * time.Microsecond)
	m.ID, m.Topic, m.Key = r.Borrowed(), r.Borrowed(), r.Borrowed()
	m.Header, m.IsJSON, m.Data = ReadHeader(&r), r.Bool(), r.Bytes()
	if m.To = r.Borrowed(); m.To != "" {
		m.Attempts, m.Error, m.At = int(r.Int()), r.Borrowed(), r.Time()
	}
	return m
}

// DecodeOne returns the message in a record of one.
func DecodeOne(record []byte) *Message { return Stored(record[min(lengthSize, len(record)):]).Decode() }

// WriteHeader appends a header's fields.
func WriteHeader(w *pack.Writer, header exchange.Header) {
	w.Int(int64(len(header)))
	for _, f := range header {
		w.String(f.Name)
		w.String(f.Value)
	}
}

// ReadHeader returns what WriteHeader has written, borrowing from the reader.
func ReadHeader(r *pack.Reader) (header exchange.Header) {
	if n := r.Count(); n > 0 {
		header = make(exchange.Header, n)
	}
	for i := range header {
		header[i] = exchange.Field{Name: r.Borrowed(), Value: r.Borrowed()}
	}
	return header
}
