package control

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/stream"
)

// Switches are those of all routes that are not normal. They go by the route's name, whether or not the
// configuration has it.
type Switches struct {
	table   stream.Table[Switch]
	apply   func(map[string]Switch)
	storing sync.Mutex // keeps the disk's order that of the calls

	mu     sync.Mutex
	all    map[string]Switch // never changed in place
	expiry *time.Timer       // nil once closed
}

// OpenSwitches loads the stored switches. It calls apply with all of them, now and after each change.
func OpenSwitches(engine *stream.Engine, apply func(map[string]Switch)) (*Switches, error) {
	s := &Switches{apply: apply}
	var err error
	if s.table, s.all, err = stream.LoadTable[Switch](engine, "switches"); err != nil {
		return nil, fmt.Errorf("cannot load the switches: %w", err)
	}
	s.expiry = time.AfterFunc(config.Forever, func() { s.change(nil) })
	s.change(nil)
	return s, nil
}

// Set switches a route at once, and then stores that. A switch that cannot be stored still acts.
func (s *Switches) Set(route string, to Switch) (err error) {
	s.storing.Lock()
	defer s.storing.Unlock()
	s.change(map[string]Switch{route: to})
	if to.IsNormal() {
		err = s.table.Delete(route)
	} else {
		err = s.table.Put(route, to)
	}
	if err != nil {
		return &client.Error{
			Status: http.StatusServiceUnavailable, Detail: "the switch acts, but could not be stored and may not survive a restart: " + err.Error(),
		}
	}
	return nil
}

// change applies some switches, and ends those whose time has come.
func (s *Switches) change(changed map[string]Switch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.expiry == nil {
		return
	}
	now, next := time.Now(), config.Forever
	s.all = maps.Clone(s.all)
	maps.Copy(s.all, changed)
	for route, sw := range s.all {
		if sw.IsNormal() || sw.endedBy(now) {
			delete(s.all, route)
		} else if !sw.Until.IsZero() {
			next = min(next, sw.Until.Sub(now))
		}
	}
	s.expiry.Reset(next)
	s.apply(s.all)
}

// List returns the switches in the order of their routes' names.
func (s *Switches) List() []client.SwitchStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := []client.SwitchStatus{}
	for _, route := range slices.Sorted(maps.Keys(s.all)) {
		list = append(list, s.all[route].Status(route))
	}
	return list
}

// Close ends the calls to apply.
func (s *Switches) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expiry.Stop()
	s.expiry = nil
}
