package config

import (
	"encoding"
	"fmt"
	"reflect"
	"strings"
)

// A ListFile is the items in a text file, one on each line. Lines that are blank or start with # do
// not count.
type ListFile[T any] struct {
	Items []T // not nil once the file has been read
}

type listFile interface {
	load(r *report, name string) error
}

func (l *ListFile[T]) load(r *report, name string) error {
	items, err := r.once([2]any{reflect.TypeFor[T](), name}, func() (any, error) { return readList[T](name) })
	l.Items = items.([]T)
	return err
}

func readList[T any](name string) ([]T, error) {
	content, err := read(name)
	if err != nil {
		return nil, err
	}
	items := []T{}
	for i, line := range strings.Split(strings.TrimPrefix(string(content), "\uFEFF"), "\n") {
		var item T
		if _, isNetwork := any(item).(Network); isNetwork { // published lists have remarks after # or ;
			line = line[:strings.IndexAny(line+"#", "#;")]
		}
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		if err := any(&item).(encoding.TextUnmarshaler).UnmarshalText([]byte(line)); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, i+1, err)
		}
		items = append(items, item)
	}
	return items, nil
}

// with returns the file's items after those in the configuration, and nil if there is neither list.
func (l ListFile[T]) with(inline []T) []T {
	if inline == nil {
		return l.Items
	}
	return append(inline, l.Items...)
}
