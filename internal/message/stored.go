package message

import (
	"bytes"
	"encoding/binary"
	"iter"
	"time"
	"unsafe"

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
	w.Int(int64(len(m.Header)))
	for _, f := range m.Header {
		w.String(f.Name)
		w.String(f.Value)
	}
	w.Bool(m.IsJSON)
	w.Bytes(m.Data)
	if w.String(m.To); m.To != "" {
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
	text := func() string {
		b := r.Bytes()
		return unsafe.String(unsafe.SliceData(b), len(b))
	}
	m := &Message{Once: dedupe.KeyFrom(r.Bytes()), Published: r.Time()}
	m.Due = m.Published.Add(time.Duration(r.Int()) * time.Microsecond)
	m.ID, m.Topic, m.Key = text(), text(), text()
	if n := r.Count(); n > 0 {
		m.Header = make(exchange.Header, n)
	}
	for i := range m.Header {
		m.Header[i] = exchange.Field{Name: text(), Value: text()}
	}
	m.IsJSON, m.Data = r.Bool(), r.Bytes()
	if m.To = text(); m.To != "" {
		m.Attempts, m.Error, m.At = int(r.Int()), text(), r.Time()
	}
	return m
}

// DecodeOne returns the message in a record of one.
func DecodeOne(record []byte) *Message { return Stored(record[min(lengthSize, len(record)):]).Decode() }
