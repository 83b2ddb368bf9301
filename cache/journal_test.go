package cache_test

import (
	"context"
	"fmt"
	"maps"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/cache"
)

// A view is a store as one node has it, which may be slower or see other things than the rest do.
type view struct {
	model
	shard int
	// after is called between a read of that shard and its reply.
	after func(keys []string)
}

type viewShard struct {
	cache.Shard
	after func(keys []string)
}

func (v view) Shards() []cache.Shard {
	shards := v.model.Shards()
	shards[v.shard] = viewShard{shards[v.shard], v.after}
	return shards
}

func (s viewShard) Get(ctx context.Context, keys []string, latest bool) ([][]byte, error) {
	defer s.after(keys)
	return s.Shard.Get(ctx, keys, latest)
}

func (v view) node(t *testing.T, db *database) *cache.ReadThrough[int] {
	return db.cached(t, cache.Config[int]{Store: v, Prefix: "test:"})
}

func TestANewcomerKeepsWhatWasWrittenAfterADeleteWhicheverLogItReadsFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, db := newModel(2), new(database)
		node := store.node(t, db)
		node.Delete("0")
		wantValue(t, node, "0", 0)
		synctest.Wait()
		node.Delete("other")
		wantValue(t, view{store, 1, func([]string) { time.Sleep(time.Millisecond) }}.node(t, db), "0", 0)
		db.wantLoads(t, 1)
	})
}

func TestNoNodeWaitsForALoadThatADeleteHasOvertaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, db := newModel(1), &database{delay: 2 * time.Second}
		a, b := store.node(t, db), store.node(t, db)
		go func() { _, _ = a.GetMany(t.Context(), []string{"1", "2"}) }()
		synctest.Wait()
		db.change(func() { db.versions["1"], db.versions["2"], db.delay = 1, 1, 0 })
		b.Delete("1", "2")
		start := time.Now()
		wantValue(t, b, "1", 1)
		wantValue(t, b, "2", 1)
		if time.Since(start) > 0 {
			t.Errorf("it has waited %v", time.Since(start))
		}
		time.Sleep(3 * time.Second)
	})
}

func TestANodeThatLosesTheRaceToStartALogGetsTheWinnersDeletes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, db := newModel(1), new(database)
		held := make(chan chan struct{}, 1)
		b := view{store, 0, func([]string) {
			select {
			case release := <-held:
				<-release
			default:
			}
		}}.node(t, db)
		wantValue(t, b, "1", 0)
		time.Sleep(20 * time.Millisecond)
		a, release := store.node(t, db), make(chan struct{})
		synctest.Wait()
		held <- release
		store[0].with(func() { clear(store[0].data) })
		time.Sleep(40 * time.Millisecond) // b has found no log, and a has not looked yet
		db.bump("1")
		a.Delete("1")
		time.Sleep(time.Millisecond)
		close(release)
		time.Sleep(100 * time.Millisecond)
		wantValue(t, b, "1", 1)
	})
}

func TestADeleteHoldsOnItsNodeBeforeItIsInTheLog(t *testing.T) {
	store, db := newModel(1), new(database)
	store.node(t, db).Set("1", 0)
	var logReads sync.Mutex
	node := view{store, 0, func(keys []string) {
		if strings.Contains(keys[0], "{purges}") {
			logReads.Lock()
			defer logReads.Unlock()
		}
	}}.node(t, db)
	purges := func() uint64 { memory, _ := node.Stats(); return memory.Purges }
	var deleting sync.WaitGroup
	defer deleting.Wait()
	logReads.Lock()
	defer logReads.Unlock()
	before := purges()
	db.bump("1")
	for deleting.Go(func() { node.Delete("1") }); purges() == before; {
		time.Sleep(time.Millisecond)
	}
	wantValue(t, node, "1", 1)
}

func TestALoadThatASoftPurgeHasOvertakenIsNotShared(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, db := newModel(1), &database{delay: time.Second}
		node, purger := store.node(t, db), cache.New[int](1<<20)
		defer purger.Close()
		defer cache.NewTier(purger, cache.TierConfig[int]{Store: store, Prefix: "test:"}).Close()
		leaving, leave := context.WithTimeout(t.Context(), time.Millisecond)
		defer leave()
		_, _ = node.Get(leaving, "1")
		db.bump("1")
		purger.Purge(cache.Purge{Prefixes: []string{""}, Soft: true})
		time.Sleep(2 * time.Second)
		wantValue(t, store.node(t, db), "1", 1)
	})
}

func TestANodeThatFindsARecordGoneEmptiesItsMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, db := newModel(1), new(database)
		a, b := store.node(t, db), store.node(t, db)
		wantValue(t, b, "1", 0)
		synctest.Wait()
		db.bump("1")
		a.Delete("1")
		store[0].with(func() {
			maps.DeleteFunc(store[0].data, func(key string, _ []byte) bool {
				return strings.Contains(key, "{purges}") && strings.HasSuffix(key, ":1")
			})
		})
		time.Sleep(100 * time.Millisecond)
		wantValue(t, b, "1", 1)
	})
}

func TestANodeReadsTheEndOfALogThatHasBeenReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, db := newModel(1), new(database)
		a, b := store.node(t, db), store.node(t, db)
		wantValue(t, b, "1", 0)
		wantValue(t, b, "2", 0)
		time.Sleep(time.Millisecond)
		db.bump("1")
		for _, key := range []string{"5", "4", "3", "1"} {
			a.Delete(key)
		}
		store[0].with(func() { delete(store[0].data, "test:1:{purges}") })
		time.Sleep(100 * time.Millisecond)
		wantValue(t, b, "1", 1)
		wantValue(t, b, "2", 0)
		db.wantLoads(t, 3)
	})
}

func TestDamagedValuesAreAbsent(t *testing.T) {
	for name, damage := range map[string]func(key string, value []byte) []byte{
		"all replaced": func(string, []byte) []byte { return []byte("rubbish") },
		"entries cut": func(key string, value []byte) []byte {
			if strings.Contains(key, ":e:") {
				return value[:len(value)-1]
			}
			return value
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, db := newModel(1), &database{versions: map[string]int{"1": 42}}
				first := store.node(t, db)
				wantValue(t, first, "1", 42)
				first.Close()
				for key, value := range store[0].data {
					store[0].data[key] = damage(key, value)
				}
				for range 2 {
					wantValue(t, store.node(t, db), "1", 42)
					synctest.Wait()
				}
				db.wantLoads(t, 2)
			})
		})
	}
}

func TestSetKeepsALargeValueOutOfTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, db := newModel(1), new(database)
		db.cached(t, cache.Config[int]{Store: store, Prefix: "test:", Size: func(int) int { return 5 << 20 }}).Set("1", 7)
		wantValue(t, store.node(t, db), "1", 0)
	})
}

func TestALogThatOutgrowsAJournalLosesNoDelete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, db := newModel(1), new(database)
		a, b := store.node(t, db), store.node(t, db)
		wantValue(t, a, "1", 0)
		synctest.Wait()
		db.bump("1")
		a.Delete("1")
		for round := range 5 {
			names := make([]string, 10_000)
			for i := range names {
				names[i] = fmt.Sprint(round, " ", i)
			}
			a.Delete(names...)
		}
		wantValue(t, b, "1", 1)
		synctest.Wait()
		wantValue(t, store.node(t, db), "1", 1)
		db.wantLoads(t, 2)
	})
}

func TestTheLongestTTLKeepsAValue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, db := newModel(1), new(database)
		for range 2 {
			node := db.cached(t, cache.Config[int]{Store: store, Prefix: "test:", TTL: math.MaxInt64})
			wantValue(t, node, "1", 0)
			time.Sleep(time.Second)
			wantValue(t, node, "1", 0)
		}
		db.wantLoads(t, 1)
	})
}
