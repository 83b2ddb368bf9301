package bus

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/weirproxy/weir/internal/catalog"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/stream"
)

type settings = catalog.Settings[config.Group]

var groupKind = catalog.Kind[config.Group]{
	Noun:   "group",
	InFile: func(cfg *config.Config) map[string]*config.Group { return cfg.Groups },
	Parse:  (*config.Config).ParseGroup,
	Idle: func(e catalog.Entry) *config.Group {
		return &config.Group{Topics: e.Topics, QoS: 1, Delivery: config.Idle()}
	},
	Complete: func(all map[string]*settings, detach func(name, why string)) {
		for loop := findLoop(all); loop != nil; loop = findLoop(all) {
			for _, name := range loop {
				if all[name].Entry.Keys != nil { // the file's own have no loop
					detach(name, loop.Error())
				}
			}
		}
	},
}

func findLoop(all map[string]*settings) config.Loop {
	groups := map[string]*config.Group{}
	for name, s := range all {
		groups[name] = s.Config
	}
	return config.FindLoop(groups)
}

// Check returns an error if a configuration would stop a group that the API has made.
func (b *Bus) Check(cfg *config.Config) error {
	b.changing.Lock()
	defer b.changing.Unlock()
	if r := b.roster.Load(); !errors.Is(r.unsettled, errStarting) {
		return b.catalog.Check(r.config, cfg)
	}
	return nil
}

// CheckStored is [Bus.Check] on a node that does not run the bus.
func CheckStored(store *stream.Engine, from, to *config.Config) error {
	return groupKind.CheckStored(store, from, to)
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

func (b *Bus) settleAll(cfg *config.Config) error { return b.settle(cfg, b.catalog.Plan(cfg), nil) }

// settle makes the catalog, the engine and the running groups agree with some settings. The error in others
// says why the groups that are not planned here are unsettled, if they are.
func (b *Bus) settle(cfg *config.Config, planned map[string]*settings, others error) (err error) {
	if b.duty.Taking.Err() != nil {
		return problem.ErrStopping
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
	s.Entry.Topics = s.Config.Topics
	if err := b.catalog.Store(name, s.Entry); err != nil {
		return err
	}
	queue, err := b.engine.Declare(name, s.Config.Topics)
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
	if r := b.roster.Load(); r.unsettled != nil && !errors.Is(r.unsettled, errStarting) && b.duty.Taking.Err() == nil {
		return b.settleAll(r.config)
	}
	return nil
}
