package stream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
)

// A logger passes the server's complaints to weir's log, and to the writes under way, whose callers would
// otherwise hear of a fault only by a timeout.
type logger struct {
	mu       sync.Mutex
	quiet    context.Context
	complain context.CancelCauseFunc
}

// untilComplaint returns a context whose cause is the next error that the server logs.
func (l *logger) untilComplaint() context.Context {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.quiet == nil || l.quiet.Err() != nil {
		l.quiet, l.complain = context.WithCancelCause(context.Background())
	}
	return l.quiet
}

func (l *logger) Errorf(format string, v ...any) {
	text := fmt.Sprintf(format, v...)
	slog.Error("jetstream: " + text)
	l.interrupt(errors.New(text))
}

func (l *logger) interrupt(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.complain != nil {
		l.complain(cause)
	}
}

func (l *logger) Fatalf(format string, v ...any) { l.Errorf(format, v...) }
func (*logger) Warnf(format string, v ...any)    { slog.Warn("jetstream: " + fmt.Sprintf(format, v...)) }
func (*logger) Noticef(string, ...any)           {}
func (*logger) Debugf(string, ...any)            {}
func (*logger) Tracef(string, ...any)            {}
