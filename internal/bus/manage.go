package bus

import (
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/stream"
)

// PutGroup makes a group or replaces its keys. It keeps its messages.
func (b *Bus) PutGroup(name string, keys json.RawMessage) (client.Group, error) {
	b.changing.Lock()
	defer b.changing.Unlock()
	r := b.roster.Load()
	s, err := b.catalog.Propose(r.config, name, keys)
	if err != nil {
		return client.Group{}, err
	}
	all := map[string]*settings{}
	for other, g := range r.groups {
		all[other] = g.settings.Load()
	}
	all[name] = s
	if loop := findLoop(all); loop != nil {
		return client.Group{}, loop
	}
	return b.change(name, *s)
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
	s.Entry.Paused = paused
	return b.change(name, s)
}

func (b *Bus) change(name string, s settings) (client.Group, error) {
	r := b.roster.Load()
	if err := b.settle(r.config, map[string]*settings{name: &s}, r.unsettled); err != nil {
		return client.Group{}, problem.Unavailable(err)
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
	g.duty.Abort()
	g.close()
	b.committing.Lock()
	groups := maps.Clone(r.groups)
	delete(groups, name)
	b.roster.Store(newRoster(r.config, groups, r.unsettled))
	err = b.engine.Delete(name)
	b.committing.Unlock()

	noNotes := stream.Record{Subject: notesSubject(name)}
	err = errors.Join(err, b.later.drop(name), b.dead.drop(name), b.notes.Append(noNotes))
	if err == nil {
		err = b.catalog.Delete(name)
	}
	slog.Info("deleted", "group", name, "backlog", was.Backlog, "dead", was.Dead)
	if err != nil || r.config.Groups[name] != nil {
		err = errors.Join(err, b.settleAll(r.config))
	}
	if err != nil {
		return was, problem.Unavailable(err)
	}
	return was, nil
}

func (b *Bus) group(name string) (*group, error) {
	if g := b.roster.Load().groups[name]; g != nil {
		return g, nil
	}
	return nil, groupKind.Unknown(name)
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
