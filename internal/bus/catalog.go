package bus

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/topic"
)

// An entry is what is stored of a group, beside its messages.
type entry struct {
	Topics topic.Patterns `json:"topics"`
	// Keys are as they were put through the API. A group of the file has none.
	Keys   json.RawMessage `json:"keys,omitempty"`
	Paused bool            `json:"paused,omitempty"`
}

// settings are how a group is to run. They do not change.
type settings struct {
	*config.Group
	entry entry
	// detached says why the group only keeps its messages. It has no keys then but its topics.
	detached string
	// lasts ends when other settings take their place.
	lasts context.Context
	end   context.CancelFunc
}

const leftTheFile = "it is no longer in the file; put it back, PUT it, or DELETE it to drop its messages"

// plan returns the settings of all groups under a configuration. Those that the API has made give way to the file.
func plan(cfg *config.Config, entries map[string]entry) map[string]*settings {
	all, running := map[string]*settings{}, map[string]*config.Group{}
	for name, g := range cfg.Groups {
		all[name], running[name] = &settings{Group: g, entry: entry{Topics: g.Topics, Paused: entries[name].Paused}}, g
	}
	detach := func(name, why string) {
		all[name] = &settings{Group: &config.Group{Topics: entries[name].Topics, QoS: 1, Delivery: config.Delivery{Lease: time.Minute}}, entry: entries[name], detached: why}
		delete(running, name)
	}
	for name, e := range entries {
		switch {
		case all[name] != nil:
		case e.Keys == nil:
			detach(name, leftTheFile)
		default:
			g, err := cfg.ParseGroup(name, e.Keys)
			if all[name], running[name] = (&settings{Group: g, entry: e}), g; err != nil {
				detach(name, err.Error())
			}
		}
	}
	for loop := config.FindLoop(running); loop != nil; loop = config.FindLoop(running) {
		for _, name := range loop {
			if cfg.Groups[name] == nil {
				detach(name, loop.Error())
			}
		}
	}
	return all
}

// Check returns an error if a configuration would stop a group that the API has made.
func (b *Bus) Check(cfg *config.Config) error {
	b.changing.Lock()
	defer b.changing.Unlock()
	var faults []error
	for name, s := range plan(cfg, b.entries) {
		if g := b.roster.Load().groups[name]; g != nil && g.settings.Load().detached == "" && s.detached != "" && s.entry.Keys != nil {
			faults = append(faults, fmt.Errorf("group %s, which was made through the API, could not run: %s", name, s.detached))
		}
	}
	return errors.Join(faults...)
}

// Apply makes the file's groups run beside those of the API. If the store fails, publishers are refused until a
// later try succeeds.
func (b *Bus) Apply(cfg *config.Config) {
	b.changing.Lock()
	defer b.changing.Unlock()
	b.keys.SetWindow(cfg.Bus.Dedupe)
	b.acked.SetWindow(cfg.Bus.Dedupe)
	if err := b.settleAll(cfg); err != nil {
		slog.Error("cannot store the groups; publishers are refused until it can", "error", err)
	}
}

func (b *Bus) settleAll(cfg *config.Config) error { return b.settle(cfg, plan(cfg, b.entries), nil) }

// settle makes the catalog, the engine and the running groups agree with some settings. It is told what is
// unsettled about the other groups.
func (b *Bus) settle(cfg *config.Config, planned map[string]*settings, others error) (err error) {
	if b.taking.Err() != nil {
		return errStopping
	}
	b.committing.Lock()
	defer b.committing.Unlock()
	groups := map[string]*group{}
	maps.Copy(groups, b.roster.Load().groups)
	for _, name := range slices.Sorted(maps.Keys(planned)) {
		if err = b.settleOne(cfg, groups, name, planned[name]); err != nil {
			err = fmt.Errorf("group %s could not be stored: %w", name, err)
			break
		}
	}
	b.roster.Store(newRoster(cfg, groups, cmp.Or(err, others)))
	return err
}

func (b *Bus) settleOne(cfg *config.Config, groups map[string]*group, name string, s *settings) error {
	if !reflect.DeepEqual(s.entry, b.entries[name]) {
		if err := b.catalog.Put(name, s.entry); err != nil {
			return err
		}
		b.entries[name] = s.entry
	}
	queue, err := b.engine.Declare(name, s.Topics)
	if err != nil {
		return err
	}
	if groups[name] == nil {
		g, err := b.newGroup(name, queue)
		if err != nil {
			return err
		}
		groups[name] = g
	}
	groups[name].sated = false
	groups[name].configure(s, cfg)
	return nil
}

// resettle tries again after a failure.
func (b *Bus) resettle() error {
	b.changing.Lock()
	defer b.changing.Unlock()
	if r := b.roster.Load(); r.unsettled != nil && !errors.Is(r.unsettled, errStarting) && b.taking.Err() == nil {
		return b.settleAll(r.config)
	}
	return nil
}
