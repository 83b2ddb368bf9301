// Package redis is a [cache.Store] on Redis or Valkey. Each shard is a server, a Sentinel group or a
// Cluster, and keys are placed on the shards as twemproxy places them.
package redis

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"slices"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/cache/ring"
)

// A Store is a ring of shards.
type Store struct {
	ring   *ring.Ring
	shards []cache.Shard
	end    context.CancelFunc
}

// Open returns a store. Each server's Addr is in a form that [ParseAddress] reads. Those that ask for
// TLS use secure, or the system's roots if that is nil.
//
// Open does not wait for any server, so it fails only for bad settings.
func Open(servers []ring.Server, secure *tls.Config) (*Store, error) {
	servers = slices.Clone(servers)
	addresses := make([]Address, len(servers))
	var err error
	for i := range servers {
		if addresses[i], err = ParseAddress(servers[i].Addr); err != nil {
			return nil, fmt.Errorf("server %d: %w", i+1, err)
		}
		servers[i].Addr = addresses[i].String()
	}
	s := new(Store)
	if s.ring, err = ring.New(servers); err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.Background())
	s.end = end
	for i, a := range addresses {
		options := clientOptions(life, a, secure)
		each := &shard{name: cmp.Or(servers[i].Name, a.String()), master: newLink(options)}
		if a.masterSet != "" {
			each.replica = newReplica(life, options)
		}
		s.shards = append(s.shards, each)
	}
	return s, nil
}

// Shards returns one shard for each address, in their order.
func (s *Store) Shards() []cache.Shard { return s.shards }

// Locate returns the index of the shard that holds a key.
func (s *Store) Locate(key string) int { return s.ring.Locate(key) }

// Close ends every connection. Calls under way fail, as do later ones.
func (s *Store) Close() {
	s.end()
	for _, each := range s.shards {
		each.(*shard).close()
	}
}
