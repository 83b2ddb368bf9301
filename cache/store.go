package cache

import (
	"context"
	"time"
)

// A Store is memory that several processes share. Packages redis and memcached provide one each.
type Store interface {
	// Shards returns the parts that fail apart from each other. The list does not change.
	Shards() []Shard
	// Locate returns the index of the shard that holds a key.
	Locate(key string) int
}

// A Shard is one server, or a group that acts as one. It is safe for concurrent use.
//
// Each call takes one round trip, returns once ctx has ended, and does not retry. An error
// means that the shard is in trouble. A key is at most 250 printable ASCII characters, without spaces.
type Shard interface {
	// Name is the same in every process, and holds no password.
	Name() string
	// Get returns each key's value, or nil. Unless latest is set, a replica that lags may answer.
	Get(ctx context.Context, keys []string, latest bool) ([][]byte, error)
	// Set stores items. One that the server has no room for, or finds too large, is left out.
	Set(ctx context.Context, items []Item) error
	// Add stores the items whose keys are absent, and reports which of them it has stored.
	Add(ctx context.Context, items []Item) ([]bool, error)
	// Delete removes keys, which need not be there.
	Delete(ctx context.Context, keys []string) error
}

// An Item is a value in a store.
type Item struct {
	Key   string
	Value []byte // not empty
	// TTL is for how long the store keeps it at least, room permitting. Zero means for ever.
	TTL time.Duration
}
