package redis

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/redis/rueidis"
)

// maxCalls stays below the 1,024 places in rueidis's queue.
const maxCalls = 512

var errClosed = errors.New("the store is closed")

// A link is a rueidis client that is made in the background, and whose calls end with their context.
//
// rueidis alone ignores the context while its queue is full or another call is dialling, and keeps a
// goroutine for each call that has given up. So a call runs apart from its caller, and holds one of
// maxCalls places until the server has answered or its connection is dropped.
type link struct {
	options rueidis.ClientOption
	calls   chan struct{}
	running sync.WaitGroup

	mu     sync.Mutex
	latest *attempt
	closed bool
}

// An attempt makes a client. Once made, that reconnects by itself.
type attempt struct {
	done   chan struct{}
	client rueidis.Client
	err    error
}

func newLink(options rueidis.ClientOption) *link {
	l := &link{options: options, calls: make(chan struct{}, maxCalls)}
	l.connect()
	return l
}

// connect returns the attempt that has succeeded or is under way, or else a new one.
func (l *link) connect() *attempt {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.latest != nil {
		return l.latest
	}
	a := &attempt{done: make(chan struct{})}
	if l.closed {
		a.err = errClosed
		close(a.done)
		return a
	}
	l.latest = a
	l.running.Go(func() {
		defer close(a.done)
		if a.client, a.err = rueidis.NewClient(l.options); a.err != nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.latest = nil
		}
	})
	return a
}

// do sends the commands that build returns, in one round trip. The errors of each are in its result.
func (l *link) do(ctx context.Context, build func(rueidis.Client) rueidis.Commands) ([]rueidis.RedisResult, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	a := l.connect()
	select {
	case <-a.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if a.err != nil {
		return nil, withoutArguments(a.err)
	}
	select {
	case l.calls <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	commands, results := build(a.client), make(chan []rueidis.RedisResult, 1)
	started := l.start(func() { results <- a.client.DoMulti(context.Background(), commands...) })
	if !started {
		return nil, errClosed
	}
	select {
	case r := <-results:
		return r, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// start runs a call that has a place, unless the link is closed. Either way, it frees the place.
func (l *link) start(call func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		<-l.calls
		return false
	}
	l.running.Go(func() {
		call()
		<-l.calls
	})
	return true
}

// close waits for the link's goroutines, whose connections must have been ended.
func (l *link) close() {
	l.mu.Lock()
	l.closed = true
	a := l.latest
	l.mu.Unlock()
	l.running.Wait()
	if a != nil && a.err == nil {
		a.client.Close()
	}
}

// withoutArguments cuts the error for an unknown command short of the arguments, which for AUTH are a password.
func withoutArguments(err error) error {
	if reply, ok := errors.AsType[*rueidis.RedisError](err); ok {
		message, _, _ := strings.Cut(reply.Error(), ", with args")
		return errors.New(message)
	}
	return err
}
