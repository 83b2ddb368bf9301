package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"time"
)

const (
	// patience is how long a write is tried again. It is far less than the time for which weir remembers a key.
	patience = 30 * time.Second
	// replyWithin is how long a node may take over a call, beside the wait that is asked of it.
	replyWithin = 10 * time.Second
)

// ErrUnconfirmed is in the error for a message or job that weir may or may not have stored. After any other error it
// has not.
var ErrUnconfirmed = errors.New("weir has not confirmed the write, and may or may not have stored it")

var errSilent = errors.New("weir has not answered in time")

// callWithin is call for one who has no deadline, and must not hang on a node that does.
func callWithin[Reply any](ctx context.Context, c *Client, wait time.Duration, method, path string, body any) (Reply, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, wait+replyWithin, errSilent)
	defer cancel()
	return call[Reply](ctx, c, method, path, body)
}

// isCallersEnd reports whether ctx has ended for a reason that says nothing about the node.
func isCallersEnd(ctx context.Context) bool {
	return ctx.Err() != nil && !errors.Is(context.Cause(ctx), errSilent)
}

// isPassing reports whether the same call may succeed later.
func isPassing(err error) bool {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status >= http.StatusInternalServerError ||
			refusal.Status == http.StatusRequestTimeout || refusal.Status == http.StatusTooManyRequests
	}
	return err != nil
}

// isUnsent reports whether a call has failed before any of it left.
func isUnsent(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

// write tries until weir confirms or refuses, or patience ends. Unless it is repeatable, it is not tried again once it
// may have taken effect.
func write[Reply any](ctx context.Context, repeatable bool, try func() (Reply, error)) (reply Reply, err error) {
	if err := ctx.Err(); err != nil {
		return reply, err
	}
	var pause backoff
	for began, unknown := time.Now(), false; ; {
		if reply, err = try(); err == nil {
			return reply, nil
		}
		unknown = unknown || isPassing(err) && !isUnsent(err)
		if isPassing(err) && (repeatable || !unknown) && time.Since(began) < patience && pause.wait(ctx) {
			continue
		}
		err = withEnd(ctx, err)
		if unknown {
			err = fmt.Errorf("%w: %w", ErrUnconfirmed, err)
		}
		return reply, err
	}
}

// read tries until weir answers or refuses, or ctx ends.
func read[Reply any](ctx context.Context, try func() (Reply, error)) (Reply, error) {
	for pause := backoff(0); ; {
		if reply, err := try(); !isPassing(err) || !pause.wait(ctx) {
			return reply, withEnd(ctx, err)
		}
	}
}

// withEnd adds to the error of a last try that ctx has ended, if it has.
func withEnd(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil || errors.Is(err, ctx.Err()) {
		return err
	}
	return fmt.Errorf("%w, after: %w", ctx.Err(), err)
}

// A backoff is the last of a run of pauses. They vary at random, so that clients do not all come back at once.
type backoff time.Duration

// wait reports whether it has lasted its time.
func (b *backoff) wait(ctx context.Context) bool {
	longest := min(max(2*time.Duration(*b), 20*time.Millisecond), time.Second)
	*b = backoff(longest)
	select {
	case <-time.After(longest/2 + rand.N(longest/2)):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

func durationOf(d time.Duration) Duration { return Duration(max(d, 0).String()) }

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
