package client

// StoreStatus describes a shared store. Its counts run from when its settings last changed.
type StoreStatus struct {
	Name   string        `json:"name"`
	Hits   uint64        `json:"hits"`
	Misses uint64        `json:"misses"`
	Errors uint64        `json:"errors"` // calls that failed or timed out
	Shards []ShardStatus `json:"shards"`
}

// ShardStatus describes one shard of a store.
type ShardStatus struct {
	Name  string `json:"name"`
	Up    bool   `json:"up"`
	Error string `json:"error,omitempty"` // why it is skipped
}
