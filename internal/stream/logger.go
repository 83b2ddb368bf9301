package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A complaint of one kind is logged this often, since a server repeats it for each stream and each second.
const repeatAfter = 30 * time.Second

// routine are the starts of warnings about what is in order.
var routine = []string{
	"Plaintext passwords", "Waiting for routing", "Metalayer blocking snapshot", "Catchup for stream",
	"JetStream has not established contact", "JetStream is not current",
}

// misfits put the server's complaints about other nodes in the file's words.
var misfits = []struct {
	complaint *regexp.Regexp
	meaning   error
}{
	{regexp.MustCompile(`rid:.*(authentication error|Authorization Violation)`), errors.New("another node has a different bus.cluster.secret")},
	{regexp.MustCompile(`(?i)duplicate (server )?name`), errors.New("two nodes have the same bus.cluster.name")},
	{regexp.MustCompile(`rid:.*(TLS|tls:|Route parser ERROR)`), errors.New("bus.cluster.tls does not fit another node's")},
}

// particulars are what differs between two complaints of one kind.
var particulars = regexp.MustCompile(`[0-9]+`)

// A logger passes the server's complaints to weir's log, and to the writes under way, whose callers would
// otherwise hear of a fault only by a timeout.
type logger struct {
	// fatal is a complaint after which the server does not work until it is restarted.
	fatal atomic.Pointer[error]

	mu       sync.Mutex
	quiet    context.Context
	complain context.CancelCauseFunc
	logged   map[string]time.Time // by kind
	misfit   error
	misfitAt time.Time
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

func (l *logger) interrupt(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.complain != nil {
		l.complain(cause)
	}
}

func (l *logger) fatalError() error { return *cmp.Or(l.fatal.Load(), new(error)) }

func (l *logger) lastMisfit() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.misfitAt) > insistFor {
		return nil
	}
	return l.misfit
}

func (l *logger) log(level slog.Level, format, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	kind := particulars.ReplaceAllString(format, "")
	for _, m := range misfits {
		if m.complaint.MatchString(text) {
			kind = m.meaning.Error()
			text = m.meaning.Error() + ": " + text
			l.misfit = m.meaning
			l.misfitAt = time.Now()
			break
		}
	}
	if len(l.logged) == 0 || len(l.logged) > 1000 {
		l.logged = map[string]time.Time{}
	}
	if time.Since(l.logged[kind]) > repeatAfter {
		l.logged[kind] = time.Now()
		slog.Log(context.Background(), level, "jetstream: "+text)
	}
}

func (l *logger) Fatalf(format string, v ...any) {
	l.Errorf(format, v...)
	l.fatal.Store(new(fmt.Errorf(format, v...)))
}

func (l *logger) Errorf(format string, v ...any) {
	text := fmt.Sprintf(format, v...)
	err := errors.New(text)
	if strings.Contains(text, "ritical write error") || strings.Contains(text, syscall.ENOSPC.Error()) {
		l.fatal.Store(&err)
	}
	l.log(slog.LevelError, format, text)
	l.interrupt(err)
}

func (l *logger) Warnf(format string, v ...any) {
	if text := fmt.Sprintf(format, v...); !slices.ContainsFunc(routine, func(start string) bool { return strings.HasPrefix(text, start) }) {
		l.log(slog.LevelWarn, format, text)
	}
}

func (*logger) Noticef(string, ...any) {}
func (*logger) Debugf(string, ...any)  {}
func (*logger) Tracef(string, ...any)  {}
