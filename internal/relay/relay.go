// Package relay carries calls from one node to another, over the connection that each has to their NATS.
//
// A call is a line between two goroutines, who speak in turn. Either side's body goes in pieces that the other asks
// for, so it may have any length, and a slow reader holds up nobody else.
package relay

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/weirproxy/weir/internal/exchange"
)

// A Parcel is what goes either way. Its head is small.
type Parcel struct {
	Head []byte
	Body exchange.Body
}

// A Handler answers a call. Unless it takes it, it must not have read the body or acted on it.
type Handler func(caller exchange.Client, call Parcel) (reply Parcel, taken bool)

// ErrNotTaken says that a call has had no effect, and can be made again as it is.
var ErrNotTaken = errors.New("the node has not taken the call")

var errBroken = errors.New("the call to the node that runs the bus has been cut off")

// A Relay is one process's end of all calls.
type Relay struct {
	conn            *nats.Conn
	prefix, process string
	handler         Handler
	frames          *nats.Subscription
	calls           atomic.Uint64
	window          *semaphore.Weighted

	open     context.Context
	close    context.CancelCauseFunc
	handlers sync.WaitGroup

	mu    sync.Mutex
	lines map[string]*line // by subject
}

// Open begins to take the calls to a process. Its subjects start with the prefix.
func Open(conn *nats.Conn, prefix, process string, handler Handler) (r *Relay, err error) {
	r = &Relay{conn: conn, prefix: prefix, process: process, handler: handler, window: semaphore.NewWeighted(window), lines: map[string]*line{}}
	r.open, r.close = context.WithCancelCause(context.Background())
	if r.frames, err = conn.Subscribe(prefix+process+".*", r.receive); err != nil {
		return nil, err
	}
	return r, r.frames.SetPendingLimits(-1, -1) // each line has one piece on its way at most
}

// Close cuts off the calls that it serves, and waits for their handlers.
func (r *Relay) Close() {
	_ = r.frames.Unsubscribe() // which fails only if the connection is closed
	r.mu.Lock()
	r.close(errBroken)
	r.mu.Unlock()
	r.handlers.Wait()
}

// Call returns a process's reply, whose body must be discarded or read to its end. The handler learns when the client
// is gone. The end of ctx cuts the call off, with the body of its reply.
func (r *Relay) Call(ctx context.Context, process string, client exchange.Client, call *Parcel) (Parcel, error) {
	if size := int64(len(call.Body.Bytes)); size > smallBody {
		release, err := r.awaitTurn(ctx, min(size, window))
		if err != nil {
			return Parcel{}, err
		}
		defer release()
	}
	number := strconv.FormatUint(r.calls.Add(1), 36)
	l := newLine(ctx, r, r.prefix+r.process+"."+number, r.prefix+process+"."+r.process+"-"+number)
	l.client = client
	r.mu.Lock()
	r.lines[l.own] = l
	r.mu.Unlock()
	answer, err := l.ask(l.wrap(opens, call))
	if err == nil && answer.kind == declines {
		err = ErrNotTaken
	}
	if err != nil || !answer.more {
		l.hangUp()
	}
	return l.unwrap(answer), err
}

// Large bodies share a window, or a burst of them would hold up all else between two nodes, the owner's lease too.
const (
	smallBody = 16 << 10
	window    = 16 << 20
	// A body keeps its share no longer, since its call may be one that waits. Twice that is how long it waits for one.
	turnLasts = 2 * time.Second
)

func (r *Relay) awaitTurn(ctx context.Context, size int64) (release func(), err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*turnLasts, errors.New("too much is on its way to the node that runs the bus"))
	defer cancel()
	if r.window.Acquire(ctx, size) != nil {
		return nil, context.Cause(ctx)
	}
	timer := time.AfterFunc(turnLasts, func() { r.window.Release(size) })
	return func() {
		if timer.Stop() {
			r.window.Release(size)
		}
	}, nil
}

func (r *Relay) receive(msg *nats.Msg) {
	f := decode(msg.Data)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch l := r.lines[msg.Subject]; {
	case f.kind == opens && l == nil && r.open.Err() == nil && strings.HasPrefix(msg.Reply, r.prefix):
		l = newLine(r.open, r, msg.Subject, msg.Reply)
		r.lines[l.own] = l
		r.handlers.Go(func() { r.serve(l, f) })
	case f.kind == pings && l == nil:
		_ = r.conn.Publish(msg.Reply, frame{kind: hangsUp}.encode()) // or else the next ping finds out
	case f.kind != pings && l != nil:
		select {
		case l.frames <- f:
		default: // nobody is listening
		}
	}
}

func (r *Relay) serve(l *line, opening frame) {
	defer l.hangUp()
	reply, taken := r.handler(l, l.unwrap(opening))
	defer reply.Body.Discard()
	if !taken {
		_ = l.send(frame{kind: declines}) // or else the caller's next ping finds out
		return
	}
	if answer := l.wrap(answers, &reply); answer.more {
		_, _ = l.ask(answer) // which gives the caller the rest, until it hangs up
	} else {
		_ = l.send(answer)
	}
}
