// Package catalog keeps the list of groups, or of queues: those of the file, those made through the API, and
// those that have left the file and keep their backlog.
package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/stream"
	"github.com/weirproxy/weir/internal/topic"
)

// An Entry is what is stored of a group or queue, beside its backlog.
type Entry struct {
	Topics topic.Patterns `json:"topics,omitempty"`
	// Keys are as they were put through the API. One of the file has none.
	Keys   json.RawMessage `json:"keys,omitempty"`
	Paused bool            `json:"paused,omitempty"`
}

// Settings are how one is to run. They do not change once it does.
type Settings[C any] struct {
	Config *C
	Entry  Entry
	// Detached says why it only keeps its backlog, if it does. Config has only defaults then.
	Detached string
	// Lasts ends when other settings take their place.
	Lasts context.Context
	end   context.CancelFunc
}

// Replace makes these the settings in place of old, which may be nil, until ctx ends.
func (s *Settings[C]) Replace(ctx context.Context, old *Settings[C], install func()) {
	s.Lasts, s.end = context.WithCancel(ctx)
	install()
	if old != nil {
		old.end()
	}
}

// State returns what the settings say of a name's state.
func (s *Settings[C]) State(name string) client.GroupState {
	state := client.GroupState{Name: name, Source: "file", Detached: s.Detached, Paused: s.Entry.Paused}
	if s.Entry.Keys != nil {
		state.Source = "api"
	}
	return state
}

// Halted reports whether nothing is to be delivered.
func (s *Settings[C]) Halted() bool { return s.Entry.Paused || s.Detached != "" }

// A Kind is groups or queues.
type Kind[C any] struct {
	Noun   string
	InFile func(*config.Config) map[string]*C
	Parse  func(cfg *config.Config, name string, keys []byte) (*C, error)
	// Idle returns the keys of one that is detached.
	Idle func(Entry) *C
	// Complete sees all that are planned together. It may be nil.
	Complete func(all map[string]*Settings[C], detach func(name, why string))
}

// Unknown returns the error for a name that is none's.
func (k Kind[C]) Unknown(name string) error {
	return problem.New(http.StatusNotFound, "no %s is named %.200q", k.Noun, name)
}

// CheckPull returns an error unless consumers can pull.
func (k Kind[C]) CheckPull(name string, s *Settings[C], pulled bool) error {
	if err := k.CheckAttached(name, s); err != nil || pulled {
		return err
	}
	return problem.Conflict("weir itself delivers what is in %s %s, so that cannot be pulled", k.Noun, name)
}

// CheckAttached returns an error for one that is detached.
func (k Kind[C]) CheckAttached(name string, s *Settings[C]) error {
	if s.Detached == "" {
		return nil
	}
	return problem.Conflict("%s %s is detached: %s", k.Noun, name, s.Detached)
}

// A Catalog is not safe for concurrent use.
type Catalog[C any] struct {
	Kind[C]
	table   stream.Table[Entry]
	entries map[string]Entry
}

// Open loads the catalog of a kind.
func Open[C any](store *stream.Engine, kind Kind[C]) (c *Catalog[C], err error) {
	c = &Catalog[C]{Kind: kind}
	c.table, c.entries, err = stream.LoadTable[Entry](store, kind.Noun+"s")
	return c, err
}

// Plan returns the settings of all under a configuration. Those that the API has made give way to the file.
func (c *Catalog[C]) Plan(cfg *config.Config) map[string]*Settings[C] {
	all := map[string]*Settings[C]{}
	for name, keys := range c.InFile(cfg) {
		all[name] = &Settings[C]{Config: keys, Entry: Entry{Paused: c.entries[name].Paused}}
	}
	detach := func(name, why string) {
		all[name] = &Settings[C]{Config: c.Idle(c.entries[name]), Entry: c.entries[name], Detached: why}
	}
	for name, e := range c.entries {
		switch {
		case all[name] != nil:
		case e.Keys == nil:
			detach(name, "it is no longer in the file; put it back, PUT it, or DELETE it to drop its backlog")
		default:
			keys, err := c.Parse(cfg, name, e.Keys)
			all[name] = (&Settings[C]{Config: keys, Entry: e})
			if err != nil {
				detach(name, err.Error())
			}
		}
	}
	if c.Complete != nil {
		c.Complete(all, detach)
	}
	return all
}

// Check returns an error if going from one configuration to another would stop one that the API has made.
func (c *Catalog[C]) Check(from, to *config.Config) error {
	var faults []error
	before := c.Plan(from)
	for name, s := range c.Plan(to) {
		if s.Detached != "" && s.Entry.Keys != nil && before[name].Detached == "" {
			faults = append(faults, fmt.Errorf("%s %s, which was made through the API, could not run: %s", c.Noun, name, s.Detached))
		}
	}
	return errors.Join(faults...)
}

// CheckStored is Check on a node that does not run them. If they cannot be read, the one that does finds out.
func (k Kind[C]) CheckStored(store *stream.Engine, from, to *config.Config) error {
	if c, err := Open(store, k); err == nil {
		return c.Check(from, to)
	}
	return nil
}

// Propose returns the settings for keys that are put through the API.
func (c *Catalog[C]) Propose(cfg *config.Config, name string, keys json.RawMessage) (*Settings[C], error) {
	parsed, err := c.Parse(cfg, name, keys)
	switch _, known := c.entries[name]; {
	case err != nil:
		return nil, err
	case c.InFile(cfg)[name] != nil:
		return nil, problem.Conflict("%s %s is in the file; change it there", c.Noun, name)
	case !known && len(c.entries) >= config.MaxGroups:
		return nil, fmt.Errorf("there are at most %d %ss", config.MaxGroups, c.Noun)
	}
	return &Settings[C]{Config: parsed, Entry: Entry{Keys: keys, Paused: c.entries[name].Paused}}, nil
}

// Store writes an entry if it has changed.
func (c *Catalog[C]) Store(name string, e Entry) error {
	if old, known := c.entries[name]; known && reflect.DeepEqual(e, old) {
		return nil
	}
	err := c.table.Put(name, e)
	if err == nil {
		c.entries[name] = e
	}
	return err
}

// Delete removes an entry.
func (c *Catalog[C]) Delete(name string) error {
	err := c.table.Delete(name)
	if err == nil {
		delete(c.entries, name)
	}
	return err
}
