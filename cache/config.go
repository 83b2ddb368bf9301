package cache

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/pack"
)

// Config describes a [ReadThrough]. It needs a TTL, and Load or LoadMany.
type Config[V any] struct {
	// Load returns a key's value, or [ErrNotFound].
	Load func(ctx context.Context, key string) (V, error)
	// LoadMany returns the values of those keys that have one. It is used in place of Load.
	LoadMany func(ctx context.Context, keys []string) (map[string]V, error)
	// LoadTimeout ends a loader's context. The default is a minute.
	LoadTimeout time.Duration
	// Tags returns the names by which DeleteTags reaches a value.
	Tags func(key string, value V) []string

	// TTL is how long a value is fresh, and Negative the same for the lack of one, which by default is not kept.
	TTL, Negative time.Duration
	// Jitter shortens each of those by a random share up to this one, so that keys do not expire together.
	Jitter float64
	// StaleWhileRefresh is how long a stale value is returned at once, while it is loaded again.
	StaleWhileRefresh time.Duration
	// StaleIfError is how long a stale value is returned in place of the loader's error.
	StaleIfError time.Duration

	// Memory bounds the bytes in this process. The default is 64 MB.
	Memory int64
	Policy Policy
	// Size returns the memory that a value holds. The default goes by the length of its encoding.
	Size func(V) int

	// Store, if set, is shared with other processes. Caches of different things need different prefixes.
	Store  Store
	Prefix string
	// StoreTimeout is how long a shard has to answer before it is skipped. The default is 100 ms.
	StoreTimeout time.Duration
	// Marshal and Unmarshal encode values for the store. The default is JSON.
	Marshal   func(V) ([]byte, error)
	Unmarshal func([]byte, *V) error
	// Report is as in [TierConfig].
	Report func(shard string, err error)
}

func (c *Config[V]) complete() error {
	switch {
	case c.Load == nil && c.LoadMany == nil:
		return errors.New("cache: Load or LoadMany is needed")
	case c.TTL <= 0:
		return errors.New("cache: TTL must be more than zero")
	case c.Jitter < 0 || c.Jitter >= 1:
		return errors.New("cache: Jitter must be a share from 0 to less than 1")
	case min(c.Negative, c.StaleWhileRefresh, c.StaleIfError, c.LoadTimeout, c.StoreTimeout) < 0 || c.Memory < 0:
		return errors.New("cache: a duration or Memory is negative")
	case (c.Marshal == nil) != (c.Unmarshal == nil):
		return errors.New("cache: Marshal and Unmarshal go together")
	case c.Store != nil && (c.Prefix == "" || len(c.Prefix) > 64 || strings.ContainsFunc(c.Prefix, isUnfitForPrefix)):
		return errors.New("cache: a Store needs a Prefix of up to 64 printable ASCII characters, without spaces or braces")
	}
	c.LoadTimeout, c.Memory = cmp.Or(c.LoadTimeout, time.Minute), cmp.Or(c.Memory, 64<<20)
	if c.Tags == nil {
		c.Tags = func(string, V) []string { return nil }
	}
	if c.Marshal == nil {
		c.Marshal = func(value V) ([]byte, error) { return json.Marshal(value) }
		c.Unmarshal = func(b []byte, into *V) error { return json.Unmarshal(b, into) }
	}
	if marshal := c.Marshal; c.Size == nil {
		c.Size = func(value V) int {
			encoded, _ := marshal(value) // what does not encode counts as small
			return int(reflect.TypeFor[item[V]]().Size()) + len(encoded)
		}
	}
	return nil
}

func isUnfitForPrefix(c rune) bool { return c <= ' ' || c > '~' || c == '{' || c == '}' }

// load calls whichever loader there is.
func (c *Config[V]) load(ctx context.Context, keys []string) (map[string]V, error) {
	if c.LoadMany != nil {
		values, err := c.LoadMany(ctx, keys)
		if errors.Is(err, ErrNotFound) {
			err = nil
		}
		return values, err
	}
	values := map[string]V{}
	var unshared error
	for _, key := range keys {
		switch value, err := c.Load(ctx, key); {
		case errors.Is(err, ErrNotFound):
		case err == nil || errors.Is(err, ErrNotShareable):
			values[key] = value
			unshared = cmp.Or(unshared, err)
		default:
			return nil, err
		}
	}
	return values, unshared
}

func (c *Config[V]) tier() TierConfig[item[V]] {
	return TierConfig[item[V]]{
		Store: c.Store, Prefix: c.Prefix, Timeout: c.StoreTimeout, Report: c.Report,
		Encode: func(b []byte, it *item[V]) ([]byte, bool) {
			w := pack.Writer(b)
			w.Time(it.staleAt)
			w.Bool(it.absent)
			if it.absent {
				return w, true
			}
			encoded, err := c.Marshal(it.value)
			return append(w, encoded...), err == nil
		},
		Decode: func(b []byte) (it item[V], size int, err error) {
			in := pack.Reader{Rest: b}
			it.staleAt, it.absent = in.Time(), in.Bool()
			if in.Err() != nil || it.absent {
				return it, 0, in.Err()
			}
			if err := c.Unmarshal(in.Rest, &it.value); err != nil {
				return it, 0, err
			}
			return it, c.Size(it.value), nil
		},
	}
}
