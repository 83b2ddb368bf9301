package h2

import (
	"bytes"
	"os"
	"strconv"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/exchange"
)

// An encoder has no dynamic table, so it keeps no borrowed text, belongs to no connection and needs no lock.
type encoder struct {
	*hpack.Encoder
	block bytes.Buffer
	name  []byte
}

// emptyTable is the update that a client which has set the table's size is owed (RFC 7541, 4.2).
const emptyTable = 0x20

var encoders = sync.Pool{New: func() any {
	e := new(encoder)
	e.Encoder = hpack.NewEncoder(&e.block)
	e.SetMaxDynamicTableSizeLimit(0)
	e.add("x", "") // which takes that update with it
	return e
}}

func (e *encoder) add(name, value string) {
	e.name = append(e.name[:0], name...)
	for i, c := range e.name {
		if 'A' <= c && c <= 'Z' {
			e.name[i] = c + 'a' - 'A'
		}
	}
	_ = e.WriteField(hpack.HeaderField{Name: unsafe.String(unsafe.SliceData(e.name), len(e.name)), Value: value}) // a buffer does not fail
}

// WriteHead sends an interim or a final response's header, or with status zero a trailer.
func (s *Stream) WriteHead(status int, header exchange.Header, end bool) error {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	e.block.Reset()
	e.block.WriteByte(emptyTable)
	if status != 0 {
		e.add(":status", statusText(status))
	}
	for _, f := range header {
		if !f.IsAboutConnection() {
			e.add(f.Name, f.Value)
		}
	}

	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.Gone() {
		return ErrGone
	}
	block := e.block.Bytes()
	if !c.announceTable {
		block = block[1:]
	}
	c.announceTable = false
	for kind, flags := http2.FrameHeaders, s.ending(end); ; kind, flags = http2.FrameContinuation, 0 {
		if len(block) <= frameSize {
			c.out.frame(kind, flags|http2.FlagHeadersEndHeaders, s.id, block)
			return nil
		}
		c.out.frame(kind, flags, s.id, block[:frameSize])
		block = block[frameSize:]
	}
}

func statusText(status int) string {
	if status == 200 {
		return "200"
	}
	return strconv.Itoa(status)
}

// ending returns the flags of a frame that may be the response's last.
func (s *Stream) ending(end bool) http2.Flags {
	if !end {
		return 0
	}
	s.responseEnded = true
	s.closeIfDone()
	return http2.FlagDataEndStream
}

// WriteData sends some of the response's body. The client must take a frame's worth within each send timeout.
func (s *Stream) WriteData(data []byte, end bool) (n int, err error) {
	for err == nil && (n < len(data) || end && !s.responseEnded) {
		due, step := clock.Now().Add(s.conn.host.Limits().SendTimeout), min(n+frameSize, len(data))
		for err == nil {
			var sent int
			sent, err = s.writeSome(data[n:step], end && step == len(data), due)
			n += sent
			if n == step {
				break
			}
		}
	}
	return n, err
}

// writeSome sends one frame, with as much as the windows allow.
func (s *Stream) writeSome(data []byte, end bool, due time.Time) (int, error) {
	c := s.conn
	if len(data) == 0 {
		return 0, s.writeEnd()
	}
	c.mu.Lock()
	open := await(&s.moved, due, func() bool { return s.window > 0 || s.Gone() })
	c.mu.Unlock()
	if !open {
		return 0, os.ErrDeadlineExceeded
	}

	c.turn.Lock()
	defer c.turn.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.out.size() >= batchSize && !s.Gone() {
		c.moved.Wait()
	}
	switch {
	case !await(&c.moved, due, func() bool { return c.window > 0 || s.Gone() }):
		return 0, os.ErrDeadlineExceeded
	case s.Gone():
		return 0, ErrGone
	}
	n := max(0, min(int64(len(data)), s.window, c.window)) // settings may have shrunk the former
	s.window, c.window = s.window-n, c.window-n
	c.out.frame(http2.FrameData, s.ending(end && int(n) == len(data)), s.id, data[:n])
	return int(n), nil
}

// writeEnd takes no turn: a client may keep the connection's window shut until it has seen this stream end.
func (s *Stream) writeEnd() error {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.Gone() {
		return ErrGone
	}
	s.conn.out.frame(http2.FrameData, s.ending(true), s.id, nil)
	return nil
}
