package node

import (
	"io"
	"log/slog"
	"net/http"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/backup"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/control"
	"github.com/weirproxy/weir/internal/datadir"
	"github.com/weirproxy/weir/internal/desk"
	"github.com/weirproxy/weir/internal/filter"
	"github.com/weirproxy/weir/internal/problem"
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
	desk     *desk.Desk
	site     *backup.Site

	// These are nil unless the bus is shared.
	shared *stream.Engine
	purges *control.Purges
}

// open leaves what it has opened for close, after an error too.
func (n *Node) open(cfg *config.Config, forwarded desk.Service) (err error) {
	s, dir := &n.state, cfg.Data
	if s.lock, err = datadir.Dir(dir).Open(); err != nil {
		return err
	}
	if s.engine, err = stream.Start(dir); err != nil {
		return err
	}
	if err := checkNothingStranded(cfg, s.engine); err != nil {
		return err
	}
	if s.filters, err = filter.Open(s.engine, dir); err != nil {
		return err
	}
	if s.stores, err = stores.Open(s.engine, n.store); err != nil {
		return err
	}
	if s.switches, err = control.OpenSwitches(s.engine, n.gateway.SetSwitches); err != nil {
		return err
	}
	s.site = &backup.Site{Folder: dir, Switches: s.switches, Filters: s.filters}
	s.desk = desk.New(cfg, engineFor(cfg.Bus), outlets{n}, forwarded)
	if cfg.Bus.IsShared() {
		return n.share(cfg)
	}
	return s.desk.Open(s.engine)
}

func (s *state) close() {
	if s.desk != nil {
		s.desk.Close()
	}
	if s.purges != nil {
		s.purges.Close()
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
	if s.shared != nil {
		s.shared.Close()
	}
	if s.engine != nil {
		s.engine.Close()
	}
	if s.lock != nil {
		s.lock.Close()
	}
}

// Desk returns the way to the bus and the jobs.
func (n *Node) Desk() *desk.Desk { return n.state.desk }

// Site returns what makes and restores backups.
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

// Purge drops cached responses: here, in the shared stores and on the other nodes.
func (n *Node) Purge(purge client.Purge) (client.Purged, error) {
	purged, err := n.gateway.Purge(purge)
	if err == nil {
		err = n.state.stores.Share()
	}
	if err != nil || n.state.purges == nil {
		return purged, err
	}
	if err := n.state.purges.Share(); err != nil {
		return purged, problem.New(http.StatusServiceUnavailable, "the purge acts on this node, but could not yet be stored for the others: %v", err)
	}
	return purged, nil
}

// AddToFilter makes ids pass a filter.
func (n *Node) AddToFilter(name string, change client.FilterChange) (client.FilterAdded, error) {
	return n.state.filters.Add(name, change.Add)
}
