package cache_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/cache"
)

// A model is a store in memory, whose shards have faults on demand.
type model []*modelShard

type modelShard struct {
	name string

	mu         sync.Mutex
	data       map[string][]byte
	down, full bool
	entryReads int // round trips
}

func newModel(shards int) (m model) {
	for i := range shards {
		m = append(m, &modelShard{name: fmt.Sprint(i), data: map[string][]byte{}})
	}
	return m
}

func (m model) Locate(key string) int { return int(key[len(key)-1]) % len(m) }

func (m model) Shards() (shards []cache.Shard) {
	for _, s := range m {
		shards = append(shards, s)
	}
	return shards
}

func (s *modelShard) with(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *modelShard) call(do func()) (err error) {
	s.with(func() {
		if s.down {
			err = errors.New("down")
		} else {
			do()
		}
	})
	return err
}

func (s *modelShard) Name() string { return s.name }

func (s *modelShard) Get(_ context.Context, keys []string, _ bool) (values [][]byte, err error) {
	err = s.call(func() {
		for _, key := range keys {
			values = append(values, bytes.Clone(s.data[key]))
		}
		if strings.Contains(keys[0], ":e:") {
			s.entryReads++
		}
	})
	return values, err
}

func (s *modelShard) Set(_ context.Context, items []cache.Item) error {
	return s.call(func() {
		for _, item := range items {
			if !s.full {
				s.data[item.Key] = item.Value
			}
		}
	})
}

func (s *modelShard) Add(_ context.Context, items []cache.Item) (added []bool, err error) {
	err = s.call(func() {
		for _, item := range items {
			if added = append(added, s.data[item.Key] == nil && !s.full); added[len(added)-1] {
				s.data[item.Key] = item.Value
			}
		}
	})
	return added, err
}

func (s *modelShard) Delete(_ context.Context, keys []string) error {
	return s.call(func() {
		for _, key := range keys {
			delete(s.data, key)
		}
	})
}

func (m model) node(t *testing.T, db *database) *cache.ReadThrough[int] {
	return db.cached(t, cache.Config[int]{Store: m, Prefix: "test:"})
}

func TestNodesShareOneLoadAndReadEachShardOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, db := newModel(2), &database{delay: time.Second}
		keys := []string{"1", "2", "3", "4", "odd key \xff " + strings.Repeat("5", 300)}
		var callers sync.WaitGroup
		for i := range 4 {
			node := store.node(t, db)
			callers.Go(func() {
				if got, err := node.GetMany(t.Context(), keys[i%2:]); len(got) != len(keys)-i%2 || err != nil {
					t.Error(got, err)
				}
			})
		}
		callers.Wait()
		synctest.Wait()
		late := store.node(t, db)
		for _, s := range store {
			s.with(func() { s.entryReads = 0 })
		}
		if _, err := late.GetMany(t.Context(), keys); err != nil || store[0].entryReads != 1 || store[1].entryReads != 1 {
			t.Errorf("%d and %d round trips, %v", store[0].entryReads, store[1].entryReads, err)
		}
		db.wantLoads(t, len(keys))
	})
}

func TestADeleteReachesNewcomersAtOnceAndOtherMemoriesSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, db := newModel(2), new(database)
		a, b, cold := store.node(t, db), store.node(t, db), store.node(t, db)
		for _, key := range []string{"1", "2", "3"} {
			wantValue(t, a, key, 0)
			wantValue(t, b, key, 0)
		}
		db.bump("1")
		db.bump("2")
		a.DeleteTags("of 1", "of 2")
		wantValue(t, cold, "1", 1)
		wantValue(t, store.node(t, db), "2", 1)
		time.Sleep(100 * time.Millisecond)
		wantValue(t, b, "1", 1)
		wantValue(t, store.node(t, db), "3", 0)
		db.wantLoads(t, 5)

		a.Set("3", 7)
		time.Sleep(100 * time.Millisecond)
		wantValue(t, b, "3", 7)
		db.wantLoads(t, 5)
	})
}

func TestAFullStoreOrADeadHolderDelaysALoadOnlySoLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, db := newModel(1), new(database)
		node, start := store.node(t, db), time.Now()
		store[0].with(func() { store[0].data["test:1:l:held"], store[0].full = []byte("1"), true })
		wantValue(t, node, "free", 0)
		if time.Since(start) > 0 {
			t.Errorf("a full store cost %v", time.Since(start))
		}
		wantValue(t, node, "held", 0)
		if time.Since(start).Round(time.Second) != 3*time.Second {
			t.Errorf("a dead holder cost %v", time.Since(start))
		}
	})
}

// Whatever the shards go through, a node never gives a version older than one that it has deleted or set.
// Once they are well again, nor does a node that starts then.
func TestNoFaultOfAShardBringsBackADeletedValue(t *testing.T) {
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			random, store, db := rand.New(rand.NewPCG(seed, 1)), newModel(2), new(database)
			nodes := []*cache.ReadThrough[int]{store.node(t, db), store.node(t, db), store.node(t, db)}
			least := []map[string]int{{}, {}, {}}
			snapshots := []map[string][]byte{{}, {}}
			for range 400 {
				n, key, i := random.IntN(len(nodes)), fmt.Sprint(random.IntN(6)), random.IntN(len(store))
				switch s, step := store[i], random.IntN(24); step {
				case 0:
					s.with(func() { s.down = true })
				case 1, 2, 3:
					s.with(func() { s.down = false })
				case 4:
					s.with(func() { snapshots[i] = maps.Clone(s.data) })
				case 5: // a restart, which every node notices
					s.with(func() { s.down = true })
					time.Sleep(60 * time.Millisecond)
					s.with(func() { s.data, s.down = maps.Clone(snapshots[i]), false })
					time.Sleep(600 * time.Millisecond)
				case 6:
					s.with(func() { maps.DeleteFunc(s.data, func(string, []byte) bool { return random.IntN(4) == 0 }) })
					time.Sleep(600 * time.Millisecond)
				case 7, 8:
					time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond)
				case 9, 10:
					least[n][key] = db.bump(key)
					nodes[n].DeleteTags("of " + key)
				case 11:
					least[n][key] = db.bump(key)
					nodes[n].Set(key, least[n][key])
				default:
					if got, err := nodes[n].Get(t.Context(), key); got < least[n][key] || err != nil {
						t.Fatalf("seed %d: node %d gave version %d of %s after %d, %v", seed, n, got, key, least[n][key], err)
					}
				}
			}
			for _, s := range store {
				s.with(func() { s.down = false })
			}
			time.Sleep(time.Second)
			newcomer := store.node(t, db)
			for key, version := range maps.Clone(db.versions) {
				wantValue(t, newcomer, key, version)
			}
		})
	}
}
