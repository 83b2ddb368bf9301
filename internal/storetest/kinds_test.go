package storetest_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"testing"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/cache/memcached"
	"github.com/weirproxy/weir/cache/redis"
	"github.com/weirproxy/weir/cache/ring"
	"github.com/weirproxy/weir/internal/storetest"
)

type store interface {
	cache.Store
	Close()
}

// A rig is the servers behind one shard.
type rig struct {
	open    func(*testing.T) store
	servers []*storetest.Server // all that hold data
}

const password = "s3cret/+@"

var kinds = map[string]func(*testing.T) rig{
	"memcached":             func(t *testing.T) rig { return memcachedRig(storetest.StartMemcached(t)) },
	"memcached on a socket": func(t *testing.T) rig { return memcachedRig(storetest.StartUnixMemcached(t)) },
	"redis": func(t *testing.T) rig {
		r := storetest.StartRedis(t, storetest.Options{})
		return redisRig(r.Addr, nil, r)
	},
	"redis on a socket with a password": func(t *testing.T) rig {
		r := storetest.StartRedis(t, storetest.Options{Unix: true, Password: password})
		return redisRig(r.URL(), nil, r)
	},
	"redis with TLS and a user": func(t *testing.T) rig {
		cert := storetest.NewCertificate(t)
		r := storetest.StartRedis(t, storetest.Options{TLS: cert, User: "weir", Password: password})
		return redisRig(r.URL()+"/3", cert.Client(), r)
	},
	"sentinel with TLS and passwords": func(t *testing.T) rig {
		cert := storetest.NewCertificate(t)
		g := storetest.StartSentinel(t, storetest.Options{TLS: cert, User: "weir", Password: password, SentinelPassword: "other"})
		return redisRig(g.URL(), cert.Client(), g.Master, g.Replica)
	},
	"cluster with TLS and a password": func(t *testing.T) rig {
		cert := storetest.NewCertificate(t)
		c := storetest.StartCluster(t, storetest.Options{TLS: cert, Password: password})
		return redisRig(c.URL(), cert.Client(), append([]*storetest.Redis{c.Replica}, c.Masters...)...)
	},
}

func memcachedRig(s *storetest.Server) rig {
	return rig{servers: []*storetest.Server{s}, open: func(t *testing.T) store {
		opened, err := memcached.Open([]ring.Server{{Addr: s.Addr}})
		must(t, err)
		t.Cleanup(opened.Close)
		return opened
	}}
}

func redisRig(url string, secure *tls.Config, servers ...*storetest.Redis) rig {
	r := rig{open: func(t *testing.T) store { return openRedis(t, url, secure) }}
	for _, s := range servers {
		r.servers = append(r.servers, s.Server)
	}
	return r
}

func openRedis(t *testing.T, url string, secure *tls.Config) *redis.Store {
	t.Helper()
	opened, err := redis.Open([]ring.Server{{Addr: url}}, secure)
	must(t, err)
	t.Cleanup(opened.Close)
	return opened
}

func (r rig) shard(t *testing.T) cache.Shard { return r.open(t).Shards()[0] }

func (r rig) each(do func(*storetest.Server)) {
	for _, s := range r.servers {
		do(s)
	}
}

// batch returns items whose keys spread over a Cluster.
func batch(name string, n int) (items []cache.Item, keys []string) {
	for i := range n {
		key := fmt.Sprint(name, ":", i)
		items, keys = append(items, cache.Item{Key: key, Value: []byte("\x00\r\nEND\r\n" + key)}), append(keys, key)
	}
	return items, keys
}

// holds returns an error unless a shard has these items.
func holds(ctx context.Context, s cache.Shard, latest bool, items ...cache.Item) error {
	var keys []string
	for _, item := range items {
		keys = append(keys, item.Key)
	}
	values, err := s.Get(ctx, keys, latest)
	for i, value := range values {
		if string(value) != string(items[i].Value) || (value == nil) != (items[i].Value == nil) {
			return fmt.Errorf("%s is %.50q, not %.50q", keys[i], value, items[i].Value)
		}
	}
	return err
}

// awaitService waits until a shard takes writes and gives them back.
func awaitService(t *testing.T, s cache.Shard) {
	t.Helper()
	items, _ := batch("probe", 20)
	storetest.Eventually(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if err := s.Set(ctx, items); err != nil {
			return err
		}
		return holds(ctx, s, true, items...)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
