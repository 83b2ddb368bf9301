// Package stream is NATS JetStream as weir uses it, for what must outlive the process. An [Engine] is a server of
// the node's own, or one that nodes share: their embedded servers as a cluster, or an external one.
package stream

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirproxy/weir/internal/clock"
)

// MaxRecord is the most that one record of a journal holds.
const MaxRecord = 7 << 20

const (
	startTimeout = 30 * time.Second
	writeTimeout = 10 * time.Second

	// A shared server says nothing while it has no leader, so a call is soon made again.
	sharedTimeout = 2 * time.Second
	slowestWrite  = 4 << 20 // bytes a second
	firstTry      = 400 * time.Millisecond
	insistFor     = 4500 * time.Millisecond // which is over before a publisher's patience
	retryEvery    = 50 * time.Millisecond
)

// An Engine is a connection to a JetStream.
type Engine struct {
	conn   *nats.Conn // which outlives a restart of the server
	js     jetstream.JetStream
	reads  chan struct{}
	host   *host    // nil if the server is external
	shared *sharing // nil if it is the node's own

	open     context.Context // for as long as a shared engine makes calls
	term     *Term           // within which changes are made, or nil
	disk     func() (free, size int64)
	payloads *sync.Map // of journals, by name
	expected int64     // the most that they hold; 0 if unknown
}

func connect(url string, options ...nats.Option) (*Engine, error) {
	complaints := new(logger)
	conn, err := nats.Connect(url, append([]nats.Option{
		nats.MaxReconnects(-1), nats.ReconnectWait(retryEvery), nats.ReconnectJitter(0, 0),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			first, _, _ := strings.Cut(err.Error(), `"`) // a subject follows
			complaints.log(slog.LevelWarn, first, err.Error())
		}),
	}, options...)...)
	if err != nil {
		return nil, err
	}
	e := &Engine{conn: conn, reads: make(chan struct{}, readsAtOnce), payloads: new(sync.Map)}
	e.js, err = jetstream.New(conn)
	return e, err
}

// calls returns the context of the calls that begin now.
func (e *Engine) calls() context.Context {
	switch {
	case e.term != nil:
		return e.term.Held()
	case e.shared != nil:
		return e.open
	}
	return e.host.log.untilComplaint()
}

var errSilent = errors.New("the store has not answered in time")

// within makes a call, and names the cause if that is cut short.
func within(ctx context.Context, timeout time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errSilent)
	defer cancel()
	err := context.Cause(ctx)
	if err == nil {
		err = call(ctx)
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return context.Cause(ctx)
	} else if errors.Is(err, nats.ErrReconnectBufExceeded) {
		return errOutOfReach
	}
	return err
}

// attempt makes a change of about this size: once on the node's own server, and on a shared one until it has a leader.
func (e *Engine) attempt(bytes int, change func(context.Context) error) error {
	if e.shared != nil {
		sending := time.Duration(bytes) * time.Second / slowestWrite
		return insist(e.calls(), firstTry+sending, insistFor+sending, change)
	}
	return e.host.attempt(func() error { return within(e.calls(), writeTimeout, change) })
}

// ask makes a call that changes nothing, or nothing the second time.
func (e *Engine) ask(call func(context.Context) error) (err error) {
	if e.shared == nil {
		return within(e.calls(), startTimeout, call)
	}
	return insist(e.calls(), firstTry, insistFor, call)
}

// A final error is one that another try would get too.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

func insist(ctx context.Context, timeout, patience time.Duration, call func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errSilent)
	defer cancel()
	for {
		if err = within(ctx, timeout, call); errors.Is(err, errSilent) {
			timeout += timeout / 2
		}
		if err == nil || errors.As(err, new(final)) || hasCode(err, noRoomCodes...) || !clock.Sleep(ctx, retryEvery, nil) {
			return err
		}
	}
}

// write makes a change on the node's own server, which can be made twice.
func (e *Engine) write(to *folder, change func(context.Context) error) error {
	if err := e.makeRoom(0); err != nil {
		return err
	}
	if e.attempt(0, change) != nil {
		if err := e.attempt(0, change); err != nil {
			return err
		}
	}
	return to.sync()
}

// Close ends the connection, and stops an embedded server.
func (e *Engine) Close() {
	if e.shared != nil {
		e.shared.close()
		e.shared.upkeep.Wait()
	}
	e.conn.Close()
	if e.host != nil {
		e.host.close()
	}
}
