package stores

import (
	"context"
	"log/slog"
	"time"

	"github.com/weirproxy/weir/cache/redis"
	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/httpcache"
)

// A Store is one that is open.
type Store struct {
	Tier   *httpcache.Tier
	config *config.Store
	driver config.Driver
}

func newStore(name string, cfg *config.Store, memory *httpcache.Store) *Store {
	driver, err := cfg.Open()
	if err != nil {
		panic(err) // the configuration has been checked
	}
	report := func(shard string, err error) {
		if err != nil {
			slog.Warn("shard skipped", "store", name, "shard", shard, "error", err.Error())
		} else {
			slog.Info("shard back", "store", name, "shard", shard)
		}
	}
	return &Store{memory.NewTier(driver, name, cfg.Prefix, cfg.Timeout, report), cfg, driver}
}

// Take is [redis.Store.Take], for a store on Redis. If the bucket's shard does not answer, all is ok.
func (s *Store) Take(bucket string, cost, capacity, patience time.Duration) (wait time.Duration, ok bool) {
	key := s.config.Prefix + "limit:" + bucket
	if !s.Tier.Answers(s.driver.Locate(key)) {
		return 0, true
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.config.Timeout)
	defer cancel()
	wait, ok, err := s.driver.(*redis.Store).Take(ctx, key, cost, capacity, patience)
	if err != nil {
		return 0, true
	}
	return wait, ok
}

func (s *Store) status(name string) client.StoreStatus {
	stats := s.Tier.Stats()
	status := client.StoreStatus{Name: name, Hits: stats.Hits, Misses: stats.Misses, Errors: stats.Errors}
	for _, shard := range stats.Shards {
		described := client.ShardStatus{Name: shard.Name, Up: shard.Err == nil}
		if shard.Err != nil {
			described.Error = shard.Err.Error()
		}
		status.Shards = append(status.Shards, described)
	}
	return status
}

func (s *Store) close() {
	s.Tier.Close()
	s.driver.Close()
}
