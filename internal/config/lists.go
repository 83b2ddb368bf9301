package config

import (
	"encoding"
	"fmt"
	"strings"
)

// A ListFile is the items in a text file, one on each line. Lines that are blank or start with # do
// not count.
type ListFile[T any] struct {
	Items []T // not nil once the file has been read
}

// UnmarshalText reads the file that name names.
func (l *ListFile[T]) UnmarshalText(name []byte) error {
	content, err := read(string(name))
	if err != nil {
		return err
	}
	l.Items = []T{}
	for i, line := range strings.Split(strings.TrimPrefix(string(content), "\uFEFF"), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		var item T
		if err := any(&item).(encoding.TextUnmarshaler).UnmarshalText([]byte(line)); err != nil {
			return fmt.Errorf("%s:%d: %w", name, i+1, err)
		}
		l.Items = append(l.Items, item)
	}
	return nil
}

// with returns the file's items after those in the configuration, and nil if there is neither list.
func (l ListFile[T]) with(inline []T) []T {
	if inline == nil {
		return l.Items
	}
	return append(inline, l.Items...)
}
