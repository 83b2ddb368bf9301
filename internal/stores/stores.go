// Package stores keeps a node's shared stores open across reloads, and its place in their logs of purges
// across restarts.
package stores

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/httpcache"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/stream"
)

// saveEvery is for the purges that no caller waits for, which are those by proxied writes.
const saveEvery = time.Second

// A Set is all of a node's stores. It is safe for concurrent use.
type Set struct {
	memory *httpcache.Store
	open   atomic.Pointer[map[string]*Store]

	saving sync.Mutex
	table  stream.Table[map[string]cache.Mark]
	saved  map[string]cache.Mark

	stop    context.CancelFunc
	stopped chan struct{}
}

// Open loads the marks of the last run. Close the set before the engine and the memory.
func Open(engine *stream.Engine, memory *httpcache.Store) (*Set, error) {
	s := &Set{memory: memory, stopped: make(chan struct{})}
	var rows map[string]map[string]cache.Mark
	var err error
	if s.table, rows, err = stream.LoadTable[map[string]cache.Mark](engine, "stores"); err != nil {
		return nil, fmt.Errorf("cannot load the stores' marks: %w", err)
	}
	s.saved = rows["marks"]
	s.open.Store(new(map[string]*Store))
	memory.Resume(s.saved)
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	go s.keepSaving(ctx)
	return s, nil
}

// Apply returns the stores for a configuration once each has been tried. Call retire when the earlier
// ones are no longer handed out. Calls must not overlap.
func (s *Set) Apply(configs map[string]*config.Store) (stores map[string]*Store, retire func()) {
	old, names := *s.open.Load(), slices.Collect(maps.Keys(configs))
	opened := make([]*Store, len(names))
	var trying sync.WaitGroup
	for i, name := range names {
		opened[i] = old[name]
		if opened[i] == nil || opened[i].config.Fingerprint() != configs[name].Fingerprint() {
			trying.Go(func() { opened[i] = newStore(name, configs[name], s.memory) })
		}
	}
	trying.Wait()
	stores = map[string]*Store{}
	for i, name := range names {
		stores[name] = opened[i]
	}
	s.open.Store(&stores)
	return stores, func() {
		for name, store := range old {
			if stores[name] != store {
				store.close()
			}
		}
	}
}

// Share returns once the purges so far are on every shard that answers, and it is on disk which shards
// have missed them.
func (s *Set) Share() error {
	var flushes sync.WaitGroup
	for _, store := range *s.open.Load() {
		flushes.Go(store.Tier.Flush)
	}
	flushes.Wait()
	if err := s.save(); err != nil {
		return problem.New(http.StatusServiceUnavailable, "the purge acts, but could not be stored and may not survive a restart: %v", err)
	}
	return nil
}

func (s *Set) save() error {
	s.saving.Lock()
	defer s.saving.Unlock()
	marks := s.memory.Marks()
	if maps.Equal(marks, s.saved) {
		return nil
	}
	err := s.table.Put("marks", marks)
	if err == nil {
		s.saved = marks
	}
	return err
}

func (s *Set) keepSaving(ctx context.Context) {
	defer close(s.stopped)
	for wait := saveEvery; ctx.Err() == nil; {
		clock.Sleep(ctx, wait, nil) // and saves once more when it has ended
		wait = saveEvery
		if s.save() != nil {
			slog.Error("cannot store how far the shared stores have been purged")
			wait = time.Minute
		}
	}
}

// Status describes the stores in the order of their names.
func (s *Set) Status() []client.StoreStatus {
	stores, list := *s.open.Load(), []client.StoreStatus{}
	for _, name := range slices.Sorted(maps.Keys(stores)) {
		list = append(list, stores[name].status(name))
	}
	return list
}

// Close closes every store.
func (s *Set) Close() {
	_, retire := s.Apply(nil)
	retire()
	s.stop()
	<-s.stopped
}
