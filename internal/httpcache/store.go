package httpcache

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

// A Store holds the responses of all routes. It outlives reloads.
type Store struct {
	cache     *cache.Cache[object]
	maxObject atomic.Int64
	spooling  budget       // the memory in bodies that are still arriving
	refreshes atomic.Int32 // under way in the background
	sites     sites
	// Tell is told of each purge that is made on this node, unless it is nil. Set it before the store is used.
	Tell func(cache.Purge)

	mu    sync.Mutex
	open  context.Context // for the fetches that only the store wants
	close context.CancelFunc
	work  sync.WaitGroup
}

// NewStore returns an empty store. Close it when done.
func NewStore(cfg config.Cache) *Store {
	s := &Store{cache: cache.New[object](int64(cfg.Memory))}
	s.sites.byName = map[string][]*exchange.Request{}
	s.open, s.close = context.WithCancel(context.Background())
	s.Resize(cfg)
	return s
}

// Resize applies new limits.
func (s *Store) Resize(cfg config.Cache) {
	s.cache.Resize(int64(cfg.Memory))
	s.cache.SetPolicy(cfg.Policy)
	s.maxObject.Store(int64(cfg.MaxObject))
	s.spooling.limit.Store(int64(max(cfg.Memory/2, 32*config.MB)))
}

// Stats returns a snapshot.
func (s *Store) Stats() cache.Stats { return s.cache.Stats() }

// Dropped reports whether a hard purge has reached the entry of an [exchange.Copy].
func (s *Store) Dropped(e any) bool { return s.cache.Dropped(e.(*entry)) }

// Background runs work that is for the store, and gives it a context that ends when that is closed.
func (s *Store) Background(work func(context.Context)) { s.background(func() { work(s.open) }) }

// background runs work that no client waits on. After Close, that work fails by itself at once.
func (s *Store) background(work func()) {
	guarded := func() {
		defer exchange.Recover(new(error))
		work()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open.Err() != nil {
		go guarded()
		return
	}
	s.work.Go(guarded)
}

// Close abandons the fetches in the background and waits for them to end.
func (s *Store) Close() {
	s.mu.Lock()
	s.close()
	s.mu.Unlock()
	s.work.Wait()
	s.cache.Close()
}

// A budget is memory that is shared out up to a limit.
type budget struct {
	limit, used atomic.Int64
}

func (b *budget) take(n int64) bool {
	if b.used.Add(n) > b.limit.Load() {
		b.used.Add(-n)
		return false
	}
	return true
}

func (b *budget) give(n int64) { b.used.Add(-n) }
