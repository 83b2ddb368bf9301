package sock

import (
	"cmp"
	"crypto/tls"
	"net"
	"sync"

	"golang.org/x/sys/unix"
)

// TLS is a TLS connection over a Conn. It sends the records of one write together.
type TLS struct {
	*tls.Conn
	records records
}

// ServeTLS returns the server's end of a connection, from which the bytes in early were already read.
func ServeTLS(socket *Conn, early []byte, settings *tls.Config) *TLS {
	t := &TLS{records: records{Conn: socket, early: early}}
	t.Conn = tls.Server(&t.records, settings)
	return t
}

func (t *TLS) Write(p []byte) (int, error) { return t.WriteBoth(p, nil) }

// WriteBoth writes a and then b.
func (t *TLS) WriteBoth(a, b []byte) (int, error) {
	t.records.hold()
	n, errA := t.Conn.Write(a)
	m, errB := t.Conn.Write(b)
	return n + m, cmp.Or(t.records.release(), errA, errB)
}

// CloseWrite ends the sending side of both TLS and the socket.
func (t *TLS) CloseWrite() error { return cmp.Or(t.Conn.CloseWrite(), t.records.CloseWrite()) }

// Gone reports whether the peer has hung up. Unread bytes do not say otherwise, since a peer's
// farewell is bytes too.
func (t *TLS) Gone() bool {
	gone := true
	_ = t.records.raw.Control(func(fd uintptr) { // not called if this end is closed
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: hangUp}}, 0)
		gone = n > 0
	})
	return gone
}

// records is the socket as TLS sees it.
type records struct {
	*Conn
	early []byte

	mu   sync.Mutex // TLS also writes while it reads
	held *[]byte    // nil unless records are being gathered
	err  error      // of the first write that failed, so that the farewell does not wait in its turn
}

const batchSize = 64 << 10

var batches = sync.Pool{New: func() any { return new([]byte) }}

func newBatch() *[]byte {
	batch := batches.Get().(*[]byte)
	*batch = (*batch)[:0]
	return batch
}

func (r *records) Read(p []byte) (int, error) {
	if len(r.early) == 0 {
		return r.Conn.Read(p)
	}
	n := copy(p, r.early)
	if r.early = r.early[n:]; len(r.early) == 0 {
		r.early = nil
	}
	return n, nil
}

func (r *records) Write(record []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.aborted: // a farewell would mark a cut body as whole
		return 0, net.ErrClosed
	case r.held == nil:
		r.send(nil, record)
	case len(*r.held)+len(record) < batchSize:
		*r.held = append(*r.held, record...)
	default:
		r.send(*r.held, record)
		*r.held = (*r.held)[:0]
	}
	return len(record), r.err
}

func (r *records) send(a, b []byte) {
	if r.err == nil {
		_, r.err = r.WriteBoth(a, b)
	}
}

func (r *records) hold() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.held = newBatch()
}

func (r *records) release() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.send(*r.held, nil)
	batches.Put(r.held)
	r.held = nil
	return r.err
}
