// Package memcached is a [cache.Store] on memcached servers, with keys placed as twemproxy places them.
//
// It speaks the text protocol itself: gomemcache takes no context, and spends a round trip on each
// key that it stores or deletes.
package memcached

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/cache/internal/endpoint"
	"github.com/weirproxy/weir/cache/ring"
)

// A Store is a ring of servers.
type Store struct {
	ring   *ring.Ring
	shards []cache.Shard
	end    context.CancelFunc
}

// ParseAddress checks a server's address, host:port or unix:/path, and returns its usual form. The
// error does not quote it, since a mistaken one may hold a password.
func ParseAddress(text string) (string, error) {
	if addr, ok := endpoint.Socket(text); ok {
		return addr, nil
	}
	if addr, ok := endpoint.HostPort(text, ""); ok {
		return addr, nil
	}
	return "", errors.New("not a memcached address; write one such as 10.0.0.3:11211 or unix:/run/memcached.sock")
}

// Open returns a store. It connects to a server when a call needs it, so it fails only for bad settings.
func Open(servers []ring.Server) (*Store, error) {
	servers = slices.Clone(servers)
	var err error
	for i := range servers {
		if servers[i].Addr, err = ParseAddress(servers[i].Addr); err != nil {
			return nil, fmt.Errorf("server %d: %w", i+1, err)
		}
	}
	s := new(Store)
	if s.ring, err = ring.New(servers); err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.Background())
	s.end = end
	for _, server := range servers {
		s.shards = append(s.shards, &shard{cmp.Or(server.Name, server.Addr), newPool(life, server.Addr)})
	}
	return s, nil
}

// Shards returns one shard for each server, in their order.
func (s *Store) Shards() []cache.Shard { return s.shards }

// Locate returns the index of the shard that holds a key.
func (s *Store) Locate(key string) int { return s.ring.Locate(key) }

// Close ends every connection. Calls under way fail, as do later ones.
func (s *Store) Close() {
	s.end()
	for _, each := range s.shards {
		each.(*shard).pool.Close()
	}
}
