package stream

import (
	"context"
	"encoding/json"
	"fmt"
)

// A Table maps any names to values that are stored as JSON. A change is on disk when it returns.
type Table[T any] struct {
	add func(name string, data []byte) error
}

// LoadTable returns the table with this name, which it makes if need be, and all that it holds.
func LoadTable[T any](e *Engine, name string) (t Table[T], all map[string]T, err error) {
	all = map[string]T{}
	load := func(r Record) error {
		if len(r.Data) == 0 { // it is deleted
			return nil
		}
		var value T
		if err := json.Unmarshal(r.Data, &value); err != nil {
			return fmt.Errorf("%s: %w", r.name(), err)
		}
		all[r.name()] = value
		return nil
	}
	if e.shared == nil {
		rows := new(e.sequence(tableKind, name))
		rows.config.MaxMsgsPerSubject = 1
		return Table[T]{rows.add}, all, rows.replay(load)
	}
	rows, err := OpenJournal(e, name, Latest) // which keeps a former owner out
	if err != nil {
		return t, nil, err
	}
	t.add = func(name string, data []byte) error { return rows.Append(Record{Subject: Word(name), Data: data}) }
	return t, all, rows.Read(0, rows.Last(), ">").each(load)
}

// Put sets a name's value.
func (t Table[T]) Put(name string, value T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return t.add(name, encoded)
}

// Delete removes a name.
func (t Table[T]) Delete(name string) error { return t.add(name, nil) }

// add stores a record, which after a fault may be there twice.
func (s *sequence) add(name string, data []byte) error {
	return s.engine.write(s.folder, func(ctx context.Context) error {
		_, err := s.engine.js.Publish(ctx, s.prefix+Word(name), data)
		return err
	})
}
