package node

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/backup"
	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/control"
	"github.com/weirproxy/weir/internal/datadir"
	"github.com/weirproxy/weir/internal/filter"
	"github.com/weirproxy/weir/internal/httpcache"
	"github.com/weirproxy/weir/internal/jobs"
	"github.com/weirproxy/weir/internal/stores"
	"github.com/weirproxy/weir/internal/stream"
)

// state is the data folder, and what runs on it.
type state struct {
	lock     io.Closer
	engine   *stream.Engine
	switches *control.Switches
	filters  *filter.Set
	stores   *stores.Set
	bus      *bus.Bus
	jobs     *jobs.Jobs
	site     *backup.Site
}

// open leaves what it has opened for close, after an error too.
func (s *state) open(cfg *config.Config, memory *httpcache.Store, applySwitches func(map[string]control.Switch), outlets outlets) (err error) {
	dir := cfg.Data
	if s.lock, err = datadir.Dir(dir).Open(); err != nil {
		return err
	}
	if s.engine, err = stream.Start(dir); err != nil {
		return err
	}
	if s.filters, err = filter.Open(s.engine, dir); err != nil {
		return err
	}
	if s.stores, err = stores.Open(s.engine, memory); err != nil {
		return err
	}
	if s.bus, err = bus.Open(s.engine, engineFor(cfg.Bus), cfg.Bus, outlets); err != nil {
		return fmt.Errorf("cannot open the bus: %w", err)
	}
	if s.jobs, err = jobs.Open(s.engine, cfg.Bus, s.bus.Room, outlets); err != nil {
		return fmt.Errorf("cannot read the jobs: %w", err)
	}
	s.switches, err = control.OpenSwitches(s.engine, applySwitches)
	s.site = &backup.Site{Store: s.engine, Folder: dir, Bus: s.bus, Jobs: s.jobs, Switches: s.switches, Filters: s.filters}
	return err
}

func (s *state) close() {
	if s.jobs != nil {
		s.jobs.Close()
	}
	if s.bus != nil {
		s.bus.Close()
	}
	if s.switches != nil {
		s.switches.Close()
	}
	if s.stores != nil {
		s.stores.Close()
	}
	if s.filters != nil {
		s.filters.Close()
	}
	if s.engine != nil {
		s.engine.Close()
	}
	if s.lock != nil {
		s.lock.Close()
	}
}

// Site returns what is backed up and restored.
func (n *Node) Site() *backup.Site { return n.state.site }

// Switches lists the routes that are not normal.
func (n *Node) Switches() client.Switches { return client.Switches{Switches: n.state.switches.List()} }

// Switch switches a route.
func (n *Node) Switch(route string, asked client.Switch) (client.SwitchStatus, error) {
	to, err := control.Parse(asked)
	if err == nil {
		err = n.gateway.CheckSwitch(route, to)
	}
	if err != nil {
		return client.SwitchStatus{}, err
	}
	status := to.Status(route)
	slog.Info("switched", "route", route, "mode", status.Mode, "ttl", asked.TTL, "for", asked.For)
	return status, n.state.switches.Set(route, to)
}

// Purge drops cached responses, here and in the shared stores.
func (n *Node) Purge(purge client.Purge) (client.Purged, error) {
	purged, err := n.gateway.Purge(purge)
	if err == nil {
		err = n.state.stores.Share()
	}
	return purged, err
}

// AddToFilter makes ids pass a filter.
func (n *Node) AddToFilter(name string, change client.FilterChange) (client.FilterAdded, error) {
	return n.state.filters.Add(name, change.Add)
}
