package ring_test

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/cache/memcached"
	"github.com/weirproxy/weir/cache/redis"
	"github.com/weirproxy/weir/cache/ring"
	"github.com/weirproxy/weir/internal/storetest"
)

// Keys are written through twemproxy, and must each be on the server where the drivers look.
func TestKeysAreWhereTwemproxyPutsThem(t *testing.T) {
	for _, kind := range []string{"redis", "memcached"} {
		for _, pool := range []struct {
			Size                  int
			Weighted, Named, Unix bool
		}{
			{Size: 1},
			{Size: 2},
			{Size: 5},
			{Size: 25},
			{Size: 7, Weighted: true},
			{Size: 4, Weighted: true, Named: true},
			{Size: 3, Unix: true},
		} {
			t.Run(fmt.Sprintf("%s %+v", kind, pool), func(t *testing.T) {
				servers, lines := make([]ring.Server, pool.Size), make([]string, pool.Size)
				for i := range servers {
					s := ring.Server{Addr: start(t, kind, pool.Unix), Weight: 1}
					if pool.Weighted {
						s.Weight += i * i
					}
					if pool.Named {
						s.Name = fmt.Sprint("shard", i)
					}
					servers[i], lines[i] = s, fmt.Sprintf("%s:%d %s", strings.TrimPrefix(s.Addr, "unix:"), s.Weight, s.Name)
				}
				keys := someKeys()
				write(t, storetest.StartTwemproxy(t, kind == "redis", lines).Addr, kind, keys)
				store := open(t, kind, servers)
				for i, shard := range store.Shards() {
					values, err := shard.Get(t.Context(), keys, true)
					if err != nil {
						t.Fatal(err)
					}
					for k, key := range keys {
						if there := values[k] != nil; there != (store.Locate(key) == i) {
							t.Fatalf("%s is located on server %d; is it on server %d? %v", key, store.Locate(key), i, there)
						}
					}
				}
			})
		}
	}
}

func someKeys() (keys []string) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 250 {
		for _, form := range []string{"%x", "weir:%d", "a{%x}b", "{}%x", "%x{open", "}%x{", "{{%x}}", "{%x}{b}", "{}{%x}"} {
			keys = append(keys, fmt.Sprintf(form, random.Uint64()))
		}
	}
	return keys
}

func start(t *testing.T, kind string, unix bool) (addr string) {
	switch {
	case kind == "redis":
		return storetest.StartRedis(t, storetest.Options{Unix: unix}).Addr
	case unix:
		return storetest.StartUnixMemcached(t).Addr
	default:
		return storetest.StartMemcached(t).Addr
	}
}

func open(t *testing.T, kind string, servers []ring.Server) cache.Store {
	var store interface {
		cache.Store
		Close()
	}
	var err error
	if kind == "redis" {
		store, err = redis.Open(servers, nil)
	} else {
		store, err = memcached.Open(servers)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	return store
}

func write(t *testing.T, addr, kind string, keys []string) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	defer time.AfterFunc(30*time.Second, func() { conn.Close() }).Stop()
	var request strings.Builder
	for _, key := range keys {
		if kind == "redis" {
			fmt.Fprintf(&request, "*3\r\n$3\r\nSET\r\n$%d\r\n%s\r\n$1\r\nx\r\n", len(key), key)
		} else {
			fmt.Fprintf(&request, "set %s 0 0 1\r\nx\r\n", key)
		}
	}
	if _, err := io.WriteString(conn, request.String()); err != nil {
		t.Fatal(err)
	}
	replies := bufio.NewReader(conn)
	for range keys {
		if reply, err := replies.ReadString('\n'); reply != "+OK\r\n" && reply != "STORED\r\n" {
			t.Fatalf("twemproxy answers %q, %v", reply, err)
		}
	}
}
