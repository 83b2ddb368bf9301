package node

import (
	"io"

	"github.com/weirproxy/weir/internal/backup"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/control"
	"github.com/weirproxy/weir/internal/datadir"
	"github.com/weirproxy/weir/internal/desk"
	"github.com/weirproxy/weir/internal/filter"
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
