package config

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/cache/memcached"
	"github.com/weirproxy/weir/cache/redis"
	"github.com/weirproxy/weir/cache/ring"
)

// A Store is a cache tier that nodes share. It has servers of one kind.
type Store struct {
	Redis     []StoreServer `yaml:"redis"`     // the shards' addresses or URLs
	Memcached []StoreServer `yaml:"memcached"` // the shards' addresses
	// Timeout is for one call to one shard.
	Timeout time.Duration `yaml:"timeout"`
	// Prefix starts every key.
	Prefix string    `yaml:"prefix"`
	TLS    ClientTLS `yaml:"tls"`
}

func (s *Store) setDefaults() { s.Timeout, s.Prefix = 100*time.Millisecond, "weir:" }

// A StoreServer is one shard. In the file it may be its address alone.
type StoreServer struct {
	// URL may hold a password.
	URL    string `yaml:"url" schema:"required"`
	Name   string `yaml:"name"`   // stands for the address in placing keys
	Weight int    `yaml:"weight"` // its share of the keys
}

func (s *StoreServer) setDefaults() { s.Weight = 1 }

// UnmarshalText reads the short form.
func (s *StoreServer) UnmarshalText(text []byte) error {
	s.URL = string(text)
	return nil
}

var (
	prefixSyntax    = regexp.MustCompile(`^[!-z|~]{0,64}$`)
	shardNameSyntax = regexp.MustCompile(`^[!-~]{0,100}$`)
)

func (s *Store) check(r *report, path string) {
	r.requireOne(path, "redis", "memcached")
	r.require(s.Timeout > 0, path+".timeout", "must be more than zero")
	r.require(prefixSyntax.MatchString(s.Prefix), path+".prefix", "a prefix is at most 64 printable ASCII characters, without spaces or braces")
	secure := false
	checkShards(r, path+".memcached", s.Memcached, memcached.ParseAddress)
	checkShards(r, path+".redis", s.Redis, func(text string) (string, error) {
		addr, err := redis.ParseAddress(text)
		secure = secure || addr.TLS()
		return addr.String(), err
	})
	r.require(secure || s.TLS == ClientTLS{}, path+".tls", "no server's URL starts with rediss://")
	_, err := s.TLS.Client()
	r.require(err == nil, path+".tls", "%v", err)
}

// checkShards takes a parser that returns an address without its password.
func checkShards(r *report, path string, servers []StoreServer, parse func(string) (string, error)) {
	if servers == nil {
		return
	}
	members, faults := ringOf(servers), len(r.faults)
	for i, server := range servers {
		at := index(path, i)
		var err error
		members[i].Addr, err = parse(server.URL)
		r.require(server.URL != "", at, "url is missing")
		r.require(server.URL == "" || err == nil, at, "%v", err)
		r.require(shardNameSyntax.MatchString(server.Name), at+".name", "a name is at most 100 printable ASCII characters, without spaces")
		r.require(server.Weight >= 1 && server.Weight <= 10_000, at+".weight", "must be from 1 to 10000")
	}
	if len(r.faults) == faults {
		_, err := ring.New(members)
		r.require(err == nil, path, "%v", err)
	}
}

func ringOf(servers []StoreServer) (members []ring.Server) {
	for _, s := range servers {
		members = append(members, ring.Server{Addr: s.URL, Name: s.Name, Weight: s.Weight})
	}
	return members
}

// A Driver is an open store: a [*redis.Store] or a [*memcached.Store].
type Driver interface {
	cache.Store
	Close()
}

// Open opens the store's driver. It waits for no server, and does not fail for a store that has been checked.
func (s *Store) Open() (Driver, error) {
	if s.Memcached != nil {
		return asDriver(memcached.Open(ringOf(s.Memcached)))
	}
	secure, err := s.TLS.Client()
	if err != nil {
		return nil, err
	}
	return asDriver(redis.Open(ringOf(s.Redis), secure))
}

func asDriver(d Driver, err error) (Driver, error) {
	if err != nil {
		return nil, err
	}
	return d, nil
}

// Fingerprint is equal for equal settings, the content of their files included. It shows no password.
func (s *Store) Fingerprint() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%#v", *s)))
}
