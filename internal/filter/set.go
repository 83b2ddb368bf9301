package filter

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/stream"
)

// maxAtOnce is for one call to Add, whose hashes make one record.
const maxAtOnce = 100_000

// A Set is a node's filters. It outlives reloads, and is safe for concurrent use.
type Set struct {
	store store
	// Feed is nil unless the additions are shared.
	Feed *stream.Feed

	mu sync.Mutex
	// filters has those that are configured, and others while they have additions.
	filters   map[string]*Filter
	followers map[string]*follower
}

// Open loads the stored additions. Lists pass through dir as they load. Close the set before the engine.
func Open(engine *stream.Engine, dir string) (*Set, error) {
	s := newSet()
	var err error
	s.store, err = openDisk(engine, dir, func(name string, added []byte, at time.Time) { s.named(name).add(added, at, math.MaxInt) })
	if err != nil {
		return nil, fmt.Errorf("cannot load the filters' additions: %w", err)
	}
	return s, nil
}

// Share makes the additions those of all nodes on an engine. Call it before Apply.
func (s *Set) Share(shared *stream.Engine) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Feed, err = stream.Follow(shared, "filters", stream.Keep{Age: additionsLast}, stream.Follower{Visit: func(news stream.News) {
		if !news.Own {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.named(news.Name).add(news.Data, news.At, math.MaxInt)
		}
	}})
	return err
}

// isSure reports whether the set has heard of all additions.
func (s *Set) isSure() bool { return s.Feed == nil || s.Feed.IsCurrent() }

// record stores additions.
func (s *Set) record(name string, added hashes) error {
	if s.Feed == nil {
		return s.store.record(name, added)
	}
	for some := range slices.Chunk(added, stream.MaxNews) {
		if err := s.Feed.Append(name, some); err != nil {
			return err
		}
	}
	return nil
}

func newSet() *Set { return &Set{filters: map[string]*Filter{}, followers: map[string]*follower{}} }

func (s *Set) named(name string) *Filter {
	if s.filters[name] == nil {
		s.filters[name] = &Filter{name: name, isSure: s.isSure}
	}
	return s.filters[name]
}

// Apply makes these the filters, and has each loaded in the background. One whose source is the same goes on
// refusing meanwhile. One that is left out lets every id pass, for those who still hold it.
func (s *Set) Apply(configs map[string]*config.Filter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, w := range s.followers {
		cfg := configs[name]
		if cfg != nil && *cfg == w.cfg {
			w.refresh()
			continue
		}
		w.stop()
		delete(s.followers, name)
		if cfg != nil && cfg.Source == w.cfg.Source {
			w.filter.keepFor(cfg.MaxAge)
		} else {
			w.filter.keepFor(0)
		}
	}
	for name, cfg := range configs {
		if s.followers[name] == nil {
			s.followers[name] = follow(s.named(name), *cfg, s.store)
		}
	}
	maps.DeleteFunc(s.filters, func(name string, f *Filter) bool { return configs[name] == nil && f.describe().Added == 0 })
}

// Get returns a filter, or nil if none has that name. It is the same for as long as each Apply names it.
func (s *Set) Get(name string) *Filter {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.followers[name]; w != nil {
		return w.filter
	}
	return nil
}

// Add makes ids pass a filter at once, and then stores that. Ids that cannot be stored still pass. The
// error is a [*client.Error].
func (s *Set) Add(name string, ids []string) (client.FilterAdded, error) {
	refuse := func(status int, format string, args ...any) (client.FilterAdded, error) {
		return client.FilterAdded{}, problem.New(status, format, args...)
	}
	f, now := s.Get(name), time.Now()
	if f == nil {
		return refuse(http.StatusNotFound, "no filter is named %q", name)
	}
	if len(ids) == 0 || len(ids) > maxAtOnce {
		return refuse(http.StatusBadRequest, "add: list from 1 to %d ids", maxAtOnce)
	}
	added := make(hashes, 0, hashSize*len(ids))
	for i, id := range ids {
		hash, ok := hashOf(id)
		if !ok {
			return refuse(http.StatusBadRequest, "add[%d]: the id is blank", i)
		}
		added = added.with(hash)
	}
	if !f.add(added, now, maxAdditions) {
		return refuse(http.StatusTooManyRequests, "a filter takes %d additions in 24 hours; list these ids at its source and reload", maxAdditions)
	}
	if err := s.record(name, added); err != nil {
		return refuse(http.StatusServiceUnavailable, "the ids pass on this node, but could not be stored and may not survive a restart: %v", err)
	}
	return client.FilterAdded{Added: len(ids), Until: now.Add(additionsLast)}, nil
}

// Status describes the filters in the order of their names.
func (s *Set) Status() []client.FilterStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := []client.FilterStatus{}
	for _, name := range slices.Sorted(maps.Keys(s.followers)) {
		list = append(list, s.filters[name].describe())
	}
	return list
}

// Close stops the loads and waits for them, and for the addition that is being stored.
func (s *Set) Close() {
	if s.Feed != nil {
		s.Feed.Close()
	}
	s.Apply(nil)
	s.store.close()
}
