package stream

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// leaseTimeout leaves time for another try before a lease lapses.
const leaseTimeout = time.Second

// A Lease is one value on a shared engine, which is changed by compare-and-set. It is not safe for concurrent use.
type Lease struct{ rows sequence }

// NewLease returns the engine's lease, which is made when it is first read.
func NewLease(e *Engine) *Lease {
	l := &Lease{e.sequence(tableKind, "owner")}
	l.rows.config.MaxMsgsPerSubject = 1
	return l
}

// Read returns the value with its revision, which is zero if it has never been written.
func (l *Lease) Read() (value []byte, revision uint64, err error) {
	e := l.rows.engine
	if err := e.shared.vet(); err != nil {
		return nil, 0, err
	}
	if l.rows.stream == nil {
		if err := e.ask(l.rows.declare); err != nil {
			return nil, 0, err
		}
	}
	err = within(e.calls(), leaseTimeout/2, func(ctx context.Context) error {
		msg, err := l.rows.stream.GetLastMsgForSubject(ctx, l.subject())
		switch {
		case err == nil:
			value, revision = msg.Data, msg.Sequence
		case hasCode(err, jetstream.JSErrCodeStreamNotFound):
			l.rows.stream = nil
		case errors.Is(err, jetstream.ErrMsgNotFound):
			return nil
		}
		return err
	})
	return value, revision, err
}

// Write replaces the value if it is still at a revision, and returns its new one. After an error it may be replaced
// all the same.
func (l *Lease) Write(value []byte, revision uint64) (uint64, error) {
	e := l.rows.engine
	err := within(e.calls(), leaseTimeout, func(ctx context.Context) error {
		stored, err := e.js.Publish(ctx, l.subject(), value, jetstream.WithExpectLastSequencePerSubject(revision), jetstream.WithRetryAttempts(0))
		if err == nil {
			revision = stored.Sequence
		}
		return err
	})
	return revision, err
}

func (l *Lease) subject() string { return l.rows.prefix + "holder" }
