package control

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/stream"
)

// Switches are those of all routes that are not normal. They go by the route's name, whether or not the
// configuration has it.
type Switches struct {
	table stream.Table[Switch]
	apply func(map[string]Switch)
	// Feed is nil unless the switches are shared. The table is then this node's copy, for a start without a quorum.
	Feed *stream.Feed

	storing sync.Mutex // keeps the disk's order that of the calls
	// agreed are the switches as the feed has them, and doubted the routes whose switch here may be another.
	agreed  map[string]Switch
	doubted map[string]bool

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

// Share makes the switches those of all nodes on an engine.
func (s *Switches) Share(shared *stream.Engine) (err error) {
	s.storing.Lock()
	defer s.storing.Unlock()
	s.agreed, s.doubted = map[string]Switch{}, map[string]bool{}
	for _, status := range s.List() {
		s.doubted[status.Route] = true
	}
	s.Feed, err = stream.Follow(shared, "switches", stream.Keep{}, stream.Follower{Visit: s.hear, CaughtUp: s.agree})
	return err
}

func (s *Switches) hear(news stream.News) {
	var to Switch
	_ = json.Unmarshal(news.Data, &to) // as Set has written it
	s.storing.Lock()
	defer s.storing.Unlock()
	s.agreed[news.Name] = to
	s.doubted[news.Name] = true
}

// agree makes this node's switches those of the feed.
func (s *Switches) agree() {
	s.storing.Lock()
	defer s.storing.Unlock()
	changed := map[string]Switch{}
	for route := range s.doubted {
		if to, has := s.agreed[route], s.get(route); !to.equals(has) && (!to.endedBy(time.Now()) || !has.IsNormal()) {
			changed[route] = to
		}
	}
	clear(s.doubted)
	if len(changed) > 0 {
		s.change(changed)
	}
	for route, to := range changed {
		slog.Info("switched, as on the other nodes", "route", route, "mode", to.Status(route).Mode)
		if err := s.store(route, to); err != nil {
			slog.Warn("cannot store this node's copy of a switch", "route", route, "error", err)
		}
	}
}

// Set switches a route at once, and then stores that. A switch that cannot be stored still acts.
func (s *Switches) Set(route string, to Switch) error {
	s.storing.Lock()
	s.change(map[string]Switch{route: to})
	err := s.store(route, to)
	s.storing.Unlock()
	fault := "the switch acts, but could not be stored and may not survive a restart"
	if s.Feed != nil { // then it is the feed that counts, and not this node's copy
		err = s.share(route, to)
		fault = "the switch could not be stored for all nodes, and acts on this one until it is back in touch"
	}
	if err != nil {
		return problem.New(http.StatusServiceUnavailable, "%s: %v", fault, err)
	}
	return nil
}

func (s *Switches) share(route string, to Switch) error {
	record, _ := json.Marshal(to) // text and times always encode
	err := s.Feed.Append(route, record)
	if err != nil {
		s.storing.Lock()
		defer s.storing.Unlock()
		s.doubted[route] = true
	}
	return err
}

func (s *Switches) store(route string, to Switch) error {
	if to.IsNormal() {
		return s.table.Delete(route)
	}
	return s.table.Put(route, to)
}

func (s *Switches) get(route string) Switch {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.all[route]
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
	if s.Feed != nil {
		s.Feed.Close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expiry.Stop()
	s.expiry = nil
}
