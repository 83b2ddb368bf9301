package h2

import (
	"encoding/binary"
	"runtime"
	"sync"

	"golang.org/x/net/http2"
)

const batchSize = 64 << 10

var batches = sync.Pool{New: func() any { return new([]byte) }}

// An outbox sends frames in the background, so that those which follow close on one another share a system call.
// It is under its connection's lock.
type outbox struct {
	conn    *Conn
	waiting *[]byte // nil if nothing is
	sending bool
	err     error // after which all is dropped
}

func (o *outbox) size() int {
	if o.waiting == nil {
		return 0
	}
	return len(*o.waiting)
}

// frame is the framer's WriteRawFrame without its copy, which each connection would keep.
func (o *outbox) frame(kind http2.FrameType, flags http2.Flags, stream uint32, payload []byte) {
	n := len(payload)
	head := [9]byte{byte(n >> 16), byte(n >> 8), byte(n), byte(kind), byte(flags)}
	binary.BigEndian.PutUint32(head[5:], stream)
	o.add(head[:])
	o.add(payload)
}

func (o *outbox) Write(p []byte) (int, error) {
	o.add(p)
	return len(p), nil
}

func (o *outbox) add(p []byte) {
	if o.err != nil {
		return
	}
	if o.waiting == nil {
		o.waiting = batches.Get().(*[]byte)
		*o.waiting = (*o.waiting)[:0]
	}
	*o.waiting = append(*o.waiting, p...)
	if !o.sending {
		o.sending = true
		spawn(o)
	}
}

func (o *outbox) run() {
	runtime.Gosched() // whoever is ready to run may have more to add
	c := o.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	for o.waiting != nil {
		batch := o.waiting
		o.waiting = nil
		c.moved.Broadcast()
		c.mu.Unlock()
		_, err := c.link.Write(*batch)
		batches.Put(batch)
		c.mu.Lock()
		if err != nil {
			o.waiting, o.err = nil, err
			c.arm()
		}
	}
	o.sending = false
	c.moved.Broadcast()
}
