package exchange

import (
	"slices"
	"strconv"
	"unsafe"
)

// Scratch is memory for the text of one exchange, so that a request need not allocate. Append to
// the slice that Tail returns and hand the result to Keep. Nothing else may use the Scratch between
// the two calls.
type Scratch struct {
	buf []byte
}

const (
	firstScratch = 2 << 10
	keptScratch  = 64 << 10 // a larger buffer served an unusual request, and is left to the collector
)

// Tail returns an empty slice over the unused memory.
func (s *Scratch) Tail() []byte { return s.buf[len(s.buf):] }

// Keep returns b, which was built on Tail, as a string that is valid until Reset.
func (s *Scratch) Keep(b []byte) string {
	if len(b) <= cap(s.buf)-len(s.buf) {
		s.buf = s.buf[:len(s.buf)+len(b)]
	} else {
		// b has outgrown the buffer and moved. Earlier strings keep the old buffer alive.
		s.buf = make([]byte, 0, min(max(firstScratch, 2*(cap(s.buf)+len(b))), keptScratch))
	}
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// Copy returns a copy of b that is valid until Reset.
func (s *Scratch) Copy(b []byte) []byte {
	b = append(s.Tail(), b...)
	s.Keep(b)
	return slices.Clip(b)
}

// Join concatenates parts.
func (s *Scratch) Join(parts ...string) string {
	b := s.Tail()
	for _, part := range parts {
		b = append(b, part...)
	}
	return s.Keep(b)
}

// Int formats n in decimal.
func (s *Scratch) Int(n int64) string { return s.Keep(strconv.AppendInt(s.Tail(), n, 10)) }

// Reset frees the memory for reuse. It is wiped so that a string kept by mistake reads as zeros,
// which a test notices, and not as the next client's data.
func (s *Scratch) Reset() {
	clear(s.buf)
	s.buf = s.buf[:0]
}
