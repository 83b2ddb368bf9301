package stream

import (
	"fmt"
	"log/slog"
	"sync/atomic"
)

// A logger passes the server's complaints to weir's log. It keeps the last, since a caller hears of a
// failed write only by a timeout.
type logger struct {
	last atomic.Pointer[string]
}

func (l *logger) explain(err error) error {
	if last := l.last.Swap(nil); err != nil && last != nil {
		return fmt.Errorf("%w: %s", err, *last)
	}
	return err
}

func (l *logger) Errorf(format string, v ...any) {
	text := fmt.Sprintf(format, v...)
	l.last.Store(&text)
	slog.Error("jetstream: " + text)
}

func (l *logger) Fatalf(format string, v ...any) { l.Errorf(format, v...) }
func (*logger) Warnf(format string, v ...any)    { slog.Warn("jetstream: " + fmt.Sprintf(format, v...)) }
func (*logger) Noticef(string, ...any)           {}
func (*logger) Debugf(string, ...any)            {}
func (*logger) Tracef(string, ...any)            {}
