package bus

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/stream"
)

// PutGroup makes a group or replaces its keys. It keeps its messages.
func (b *Bus) PutGroup(name string, keys json.RawMessage) (client.Group, error) {
	b.changing.Lock()
	defer b.changing.Unlock()
	r := b.roster.Load()
	g, err := r.config.ParseGroup(name, keys)
	switch {
	case err != nil:
		return client.Group{}, err
	case r.config.Groups[name] != nil:
		return client.Group{}, &client.Error{Status: http.StatusConflict, Detail: "group " + name + " is in the file; change it there"}
	case r.groups[name] == nil && len(r.groups) >= config.MaxGroups:
		return client.Group{}, fmt.Errorf("there are at most %d groups", config.MaxGroups)
	}
	running := map[string]*config.Group{}
	for other, group := range r.groups {
		running[other] = group.settings.Load().Group
	}
	running[name] = g
	if loop := config.FindLoop(running); loop != nil {
		return client.Group{}, loop
	}
	return b.change(name, settings{Group: g, entry: entry{Topics: g.Topics, Keys: keys, Paused: b.entries[name].Paused}})
}

// Pause stops or resumes a group's deliveries. It goes on collecting, and stays so through restarts.
func (b *Bus) Pause(name string, paused bool) (client.Group, error) {
	b.changing.Lock()
	defer b.changing.Unlock()
	g, err := b.group(name)
	if err != nil {
		return client.Group{}, err
	}
	s := *g.settings.Load()
	s.entry.Paused = paused
	return b.change(name, s)
}

func (b *Bus) change(name string, s settings) (client.Group, error) {
	r := b.roster.Load()
	if err := b.settle(r.config, map[string]*settings{name: &s}, r.unsettled); err != nil {
		return client.Group{}, unavailable(err)
	}
	return b.Group(name)
}

// DeleteGroup drops a group with its backlog and dead letters, and returns it as it was. One that is in the file
// begins again, empty.
func (b *Bus) DeleteGroup(name string) (client.Group, error) {
	b.changing.Lock()
	defer b.changing.Unlock()
	g, err := b.group(name)
	if err != nil {
		return client.Group{}, err
	}
	was, r := g.describe(), b.roster.Load()
	g.abort()
	g.close()
	b.committing.Lock()
	groups := maps.Clone(r.groups)
	delete(groups, name)
	b.roster.Store(newRoster(r.config, groups, r.unsettled))
	err = b.engine.Delete(name)
	b.committing.Unlock()

	if err = errors.Join(err, b.later.drop(name), b.dead.drop(name), b.notes.Append(stream.Record{Subject: notesSubject(name)})); err == nil {
		err = b.catalog.Delete(name)
	}
	if err == nil {
		delete(b.entries, name)
	}
	slog.Info("deleted", "group", name, "backlog", was.Backlog, "dead", was.Dead)
	if err != nil || r.config.Groups[name] != nil {
		err = errors.Join(err, b.settleAll(r.config))
	}
	if err != nil {
		return was, unavailable(err)
	}
	return was, nil
}

func (b *Bus) group(name string) (*group, error) {
	if g := b.roster.Load().groups[name]; g != nil {
		return g, nil
	}
	return nil, &client.Error{Status: http.StatusNotFound, Detail: fmt.Sprintf("no group is named %.200q", name)}
}

// Group describes a group.
func (b *Bus) Group(name string) (client.Group, error) {
	g, err := b.group(name)
	if err != nil {
		return client.Group{}, err
	}
	return g.describe(), nil
}

// Groups describes all groups, in the order of their names.
func (b *Bus) Groups() client.Groups {
	list, groups := []client.Group{}, b.roster.Load().groups
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		list = append(list, groups[name].describe())
	}
	return client.Groups{Groups: list}
}
