package rabbitmq

import (
	"maps"
	"reflect"
	"sync"

	"github.com/weirproxy/weir/internal/stream"
)

// A record says what may exist at the broker for a group, which AMQP has no way to list.
type record struct {
	Site     site     `json:"queue"`
	Mark     mark     `json:"mark"`
	Exchange string   `json:"exchange"`
	Bindings []string `json:"bindings"`
	// Doomed says that the group has been deleted, and its queue may not have been.
	Doomed bool `json:"doomed,omitempty"`
}

// A ledger keeps the records, by group.
type ledger struct {
	table stream.Table[record]

	writing sync.Mutex
	mu      sync.Mutex
	records map[string]record
}

func (l *ledger) get(group string) record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.records[group]
}

func (l *ledger) all() map[string]record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.records)
}

// update stores a change, if it is one. A record without a site is none.
func (l *ledger) update(group string, change func(*record)) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	old := l.get(group)
	r := old
	change(&r)
	if reflect.DeepEqual(r, old) {
		return nil
	}
	var err error
	if r.Site == "" {
		err = l.table.Delete(group)
	} else {
		err = l.table.Put(group, r)
	}
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.records[group] = r
		if r.Site == "" {
			delete(l.records, group)
		}
	}
	return err
}
