package limit

import "sync"

// Counts holds how many requests each key has under way. A key with none needs no memory.
type Counts struct {
	shards [shards]struct {
		sync.Mutex
		byKey map[uint64]int
	}
}

// Enter counts a request, unless the key already has most.
func (c *Counts) Enter(key uint64, most int) bool {
	shard := &c.shards[key%shards]
	shard.Lock()
	defer shard.Unlock()
	if shard.byKey[key] >= most {
		return false
	}
	if shard.byKey == nil {
		shard.byKey = map[uint64]int{}
	}
	shard.byKey[key]++
	return true
}

// Leave ends a request that has entered.
func (c *Counts) Leave(key uint64) {
	shard := &c.shards[key%shards]
	shard.Lock()
	defer shard.Unlock()
	shard.byKey[key]--
	if shard.byKey[key] == 0 {
		delete(shard.byKey, key)
	}
}
