package main

import (
	"context"
	"net"
)

// stores are named as in weir's configuration.
var stores = []server{
	{name: "redis", program: debian("redis-server", "redis-server"), args: redisArgs},
	{name: "memcached", program: debian("memcached", "memcached"), args: memcachedArgs},
}

func redisArgs(s site) []string {
	host, port, _ := net.SplitHostPort(s.Listen)
	return []string{"--bind", host, "--port", port, "--dir", s.Dir, "--save", ""}
}

func memcachedArgs(s site) []string {
	host, port, _ := net.SplitHostPort(s.Listen)
	// Root must name a user, and for anyone else -u is ignored. A change of user would clear Pdeathsig.
	return []string{"-l", host, "-p", port, "-t", "1", "-u", "root"}
}

// startShards starts n empty servers of each store, and returns their addresses by store.
// The caller must call stop, even after an error.
func (r *rig) startShards(ctx context.Context, n int) (shards map[string][]string, stop func(), err error) {
	var running []*instance
	stop = func() {
		for _, in := range running {
			in.stop()
		}
	}
	shards = map[string][]string{}
	for _, store := range stores {
		for range n {
			in, err := store.start(ctx, r.loadCores, site{})
			if err != nil {
				return nil, stop, err
			}
			running = append(running, in)
			shards[store.name] = append(shards[store.name], in.Listen)
		}
	}
	return shards, stop, nil
}
