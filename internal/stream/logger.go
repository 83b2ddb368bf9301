package stream

import (
	"fmt"
	"log/slog"
	"sync/atomic"
)

// A logger passes the server's complaints to weir's log. It keeps the fatal one, which the server expects
// to end the process.
type logger struct {
	failure atomic.Pointer[error]
}

func (l *logger) fatal() error {
	if err := l.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (l *logger) Fatalf(format string, v ...any) {
	l.failure.Store(new(fmt.Errorf(format, v...)))
	l.Errorf(format, v...)
}

func (*logger) Errorf(format string, v ...any) { slog.Error("jetstream: " + fmt.Sprintf(format, v...)) }

func (*logger) Warnf(format string, v ...any) { slog.Warn("jetstream: " + fmt.Sprintf(format, v...)) }
func (*logger) Noticef(string, ...any)        {}
func (*logger) Debugf(string, ...any)         {}
func (*logger) Tracef(string, ...any)         {}
