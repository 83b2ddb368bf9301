package backup

import (
	"maps"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/stream"
)

// maxMarks is how many backups a store remembers.
const maxMarks = 100

// A mark says how many of a backup's blocks are restored. Its JSON is a stored format.
type mark struct {
	Blocks int       `json:"blocks"`
	Done   bool      `json:"done,omitempty"`
	At     time.Time `json:"at"`
}

// progress is one backup's mark in the store.
type progress struct {
	table stream.Table[mark]
	id    string
	mark
}

func loadProgress(store *stream.Engine, id string) (*progress, error) {
	table, all, err := stream.LoadTable[mark](store, "restores")
	if _, known := all[id]; err == nil && !known && len(all) >= maxMarks {
		err = table.Delete(slices.MinFunc(slices.Collect(maps.Keys(all)), func(a, b string) int { return all[a].At.Compare(all[b].At) }))
	}
	return &progress{table, id, all[id]}, err
}

func (p *progress) isInterrupted() bool { return !p.At.IsZero() && !p.Done }

func (p *progress) save(m mark) error {
	m.At = time.Now()
	p.mark = m
	return p.table.Put(p.id, m)
}
