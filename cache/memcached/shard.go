package memcached

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirproxy/weir/cache"
)

const (
	crlf = "\r\n"
	// maxValue is the most that a server can be set to take.
	maxValue = 1 << 30
)

type shard struct {
	name string
	pool pool
}

func (s *shard) Name() string { return s.name }

func (s *shard) Get(ctx context.Context, keys []string, _ bool) ([][]byte, error) {
	if err := checkKeys(keys...); err != nil {
		return nil, err
	}
	values := make([][]byte, len(keys))
	request := []byte("get " + strings.Join(keys, " ") + crlf)
	err := s.pool.exchange(ctx, request, min(len(keys), 1), func(c *conn, _ int) error { return readValues(c, keys, values) })
	if err != nil {
		return nil, err
	}
	return values, nil
}

// readValues reads a get's reply, which has the keys that are present in the order asked.
func readValues(c *conn, keys []string, values [][]byte) error {
	for {
		line, err := c.line()
		if err != nil || line == "END" {
			return err
		}
		words := strings.Fields(line) // VALUE key flags size
		if len(words) != 4 || words[0] != "VALUE" {
			return refused(line)
		}
		i := slices.Index(keys, words[1])
		size, err := strconv.Atoi(words[3])
		if i < 0 || err != nil || size < 0 || size > maxValue {
			return refused(line)
		}
		if values[i], err = c.value(size); err != nil {
			return err
		}
		keys, values = keys[i+1:], values[i+1:]
	}
}

func (s *shard) Set(ctx context.Context, items []cache.Item) error {
	_, err := s.store(ctx, "set", items)
	return err
}

func (s *shard) Add(ctx context.Context, items []cache.Item) ([]bool, error) {
	return s.store(ctx, "add", items)
}

func (s *shard) store(ctx context.Context, verb string, items []cache.Item) ([]bool, error) {
	var request []byte
	for _, item := range items {
		if err := checkKeys(item.Key); err != nil {
			return nil, err
		}
		request = fmt.Appendf(request, "%s %s 0 %d %d"+crlf, verb, item.Key, expiry(item.TTL), len(item.Value))
		request = append(append(request, item.Value...), crlf...)
	}
	stored := make([]bool, len(items))
	err := s.pool.exchange(ctx, request, len(items), func(c *conn, i int) error {
		line, err := c.oneOf("STORED", "NOT_STORED", "SERVER_ERROR object too large for cache", "SERVER_ERROR out of memory storing object")
		stored[i] = line == "STORED"
		return err
	})
	if err != nil {
		return nil, err
	}
	return stored, nil
}

// expiry rounds up, and adds the second by which the server's clock may be about to step. The server
// would take more than 30 days for a date, which needs clocks that agree: such an item stays until evicted.
func expiry(ttl time.Duration) int64 {
	if ttl == 0 || ttl > 30*24*time.Hour-time.Second {
		return 0
	}
	return int64((max(ttl, 0)+time.Second-1)/time.Second) + 1
}

func (s *shard) Delete(ctx context.Context, keys []string) error {
	if err := checkKeys(keys...); err != nil {
		return err
	}
	var request []byte
	for _, key := range keys {
		request = fmt.Appendf(request, "delete %s"+crlf, key)
	}
	return s.pool.exchange(ctx, request, len(keys), func(c *conn, _ int) error {
		_, err := c.oneOf("DELETED", "NOT_FOUND")
		return err
	})
}

// checkKeys keeps a key from being read as a command.
func checkKeys(keys ...string) error {
	for _, key := range keys {
		if key == "" || len(key) > 250 || strings.ContainsFunc(key, func(c rune) bool { return c <= ' ' || c > '~' }) {
			return errors.New("a key is 1 to 250 printable ASCII characters, without spaces")
		}
	}
	return nil
}
