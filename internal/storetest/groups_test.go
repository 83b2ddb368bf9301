package storetest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/internal/storetest"
)

func TestSentinelReadsFromAFitReplicaAndOtherwiseFromTheMaster(t *testing.T) {
	t.Parallel()
	g := storetest.StartSentinel(t, storetest.Options{Config: []string{"replica-read-only no"}})
	s := openRedis(t, g.URL(), nil).Shards()[0]
	from := func(s cache.Shard, who string, latest bool) error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		return holds(ctx, s, latest, cache.Item{Key: "who", Value: []byte(who)})
	}
	awaitReplica := func(s cache.Shard) {
		t.Helper()
		storetest.Eventually(t, func() error {
			g.Replica.Do("SET", "who", "replica")
			return from(s, "replica", false)
		})
	}
	g.Master.Do("SET", "who", "master")
	awaitReplica(s)
	must(t, from(s, "master", true))

	g.Replica.Freeze()
	must(t, from(s, "master", false))
	began := time.Now()
	must(t, from(s, "master", false))
	if took := time.Since(began); took > 400*time.Millisecond {
		t.Errorf("a second read waited %v for the frozen replica", took)
	}
	g.Replica.Thaw()
	awaitReplica(s)

	g.Replica.Kill()
	must(t, from(s, "master", false))
	late := openRedis(t, g.URL(), nil).Shards()[0]
	must(t, from(late, "master", false))
	g.Replica.Restart()
	awaitReplica(s)
	awaitReplica(late)

	g.Master.Do("ACL", "SETUSER", "default", "-psync", "-sync")
	g.Master.Do("CLIENT", "KILL", "TYPE", "replica")
	storetest.Eventually(t, func() error { return from(s, "master", false) })
}

func TestASentinelFailoverIsFollowed(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(*storetest.Group) (promoted *storetest.Redis){
		"the master dies":    func(g *storetest.Group) *storetest.Redis { g.Master.Kill(); return g.Replica },
		"the master freezes": func(g *storetest.Group) *storetest.Redis { g.Master.Freeze(); g.Failover(); return g.Master },
		"by hand, with a sentinel frozen": func(g *storetest.Group) *storetest.Redis {
			g.Sentinels[1].Freeze()
			g.Failover()
			return g.Master
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := storetest.StartSentinel(t, storetest.Options{})
			s := openRedis(t, g.URL(), nil).Shards()[0]
			awaitService(t, s)
			promoted, item := fail(g), cache.Item{Key: "after", Value: []byte("x")}
			storetest.Eventually(t, func() error {
				ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
				defer cancel()
				if err := s.Set(ctx, []cache.Item{item}); promoted.Do("GET", item.Key) == "" {
					return errors.Join(errors.New("writes do not reach the new master"), err)
				}
				return holds(ctx, s, false, item)
			})
		})
	}
}

func TestAClusterIsFoundFromOneAddressAndItsFailoverFollowed(t *testing.T) {
	t.Parallel()
	c := storetest.StartCluster(t, storetest.Options{})
	s := openRedis(t, c.Masters[0].Addr, nil).Shards()[0]
	awaitService(t, s)
	for _, master := range c.Masters {
		if master.Do("DBSIZE") == "0" {
			t.Errorf("%s has no key", master.Addr)
		}
	}
	c.Masters[0].Kill()
	c.Failover()
	awaitService(t, s)
}
