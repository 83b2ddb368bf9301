package sock

import (
	"net"
	"runtime"
	"sync"
)

// An Outbox is a connection whose writes return before they are sent, so that those which follow
// close on one another share a system call. A failure to send closes it.
type Outbox struct {
	net.Conn

	mu      sync.Mutex
	moved   sync.Cond
	waiting *[]byte // nil if nothing is
	sending bool
	err     error
}

// NewOutbox wraps a connection whose writes have a timeout.
func NewOutbox(conn net.Conn) *Outbox {
	o := &Outbox{Conn: conn}
	o.moved.L = &o.mu
	return o
}

// Write waits only while a full batch is waiting.
func (o *Outbox) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.waiting != nil && len(*o.waiting) >= batchSize {
		o.moved.Wait()
	}
	if o.err != nil {
		return 0, o.err
	}
	if o.waiting == nil {
		o.waiting = newBatch()
	}
	if *o.waiting = append(*o.waiting, p...); !o.sending {
		o.sending = true
		go o.send()
	}
	return len(p), nil
}

func (o *Outbox) send() {
	runtime.Gosched() // whoever is ready to run may have more to add
	for batch := o.take(nil); batch != nil; {
		_, err := o.Conn.Write(*batch)
		if batches.Put(batch); err != nil {
			o.Close()
		}
		batch = o.take(err)
	}
}

// take notes how the last batch fared, and returns the next one or nil.
func (o *Outbox) take(err error) (batch *[]byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	batch, o.waiting = o.waiting, nil
	o.sending, o.err = batch != nil, err
	o.moved.Broadcast()
	return batch
}

// Flush waits until all that was written has been sent or has failed.
func (o *Outbox) Flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.sending {
		o.moved.Wait()
	}
}
