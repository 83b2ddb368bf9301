package stream

import "time"

// A Log holds a node's own records for a time, each under any name. A record is on disk when Append returns.
type Log struct{ records *sequence }

// OpenLog returns the log with this name, which it makes if need be, and visits every record, the oldest first.
func OpenLog(e *Engine, name string, maxAge time.Duration, visit func(name string, record []byte, at time.Time)) (Log, error) {
	l := Log{new(e.sequence(logKind, name))}
	l.records.config.MaxAge = maxAge
	return l, l.records.replay(func(r Record) error {
		visit(r.name(), r.Data, r.at)
		return nil
	})
}

// Append adds a record of at most 1MB. After a fault of the disk it may be there twice.
func (l Log) Append(name string, record []byte) error { return l.records.add(name, record) }
