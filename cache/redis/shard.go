package redis

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/rueidis"

	"github.com/weirproxy/weir/cache"
)

// maxValue is what a server takes by default. For more, it drops the connection that all calls share.
const maxValue = 512 << 20

type shard struct {
	name    string
	master  *link
	replica *replica // nil without Sentinel
}

func (s *shard) Name() string { return s.name }

func (s *shard) Get(ctx context.Context, keys []string, latest bool) ([][]byte, error) {
	if !latest {
		if values, ok := s.replica.get(ctx, keys); ok {
			return values, nil
		}
	}
	return get(ctx, s.master, keys)
}

func get(ctx context.Context, l *link, keys []string) ([][]byte, error) {
	results, err := l.do(ctx, forKeys(keys, func(b rueidis.Builder, keys []string) rueidis.Completed {
		return b.Mget().Key(keys...).Build()
	}))
	if err != nil {
		return nil, err
	}
	values := make([][]byte, 0, len(keys))
	for _, result := range results {
		replies, err := result.ToArray()
		if err != nil {
			return nil, withoutArguments(err)
		}
		for _, reply := range replies {
			value, _ := reply.AsBytes() // nil for an absent key
			values = append(values, value)
		}
	}
	if len(values) != len(keys) {
		return nil, fmt.Errorf("got %d values for %d keys", len(values), len(keys))
	}
	return values, nil
}

// forKeys builds one command for all the keys. A Cluster refuses one that spans slots, so there each key
// has its own, and rueidis sends each node its share at the same time.
func forKeys(keys []string, command func(rueidis.Builder, []string) rueidis.Completed) func(rueidis.Client) rueidis.Commands {
	return func(c rueidis.Client) (commands rueidis.Commands) {
		each := max(len(keys), 1)
		if c.Mode() == rueidis.ClientModeCluster {
			each = 1
		}
		for some := range slices.Chunk(keys, each) {
			commands = append(commands, command(c.B(), some))
		}
		return commands
	}
}

func (s *shard) Set(ctx context.Context, items []cache.Item) error {
	_, err := s.store(ctx, items)
	return err
}

func (s *shard) Add(ctx context.Context, items []cache.Item) ([]bool, error) {
	return s.store(ctx, items, "NX")
}

func (s *shard) store(ctx context.Context, items []cache.Item, flags ...string) ([]bool, error) {
	var sent []int
	results, err := s.master.do(ctx, func(c rueidis.Client) (commands rueidis.Commands) {
		for i, item := range items {
			if len(item.Value) > maxValue {
				continue
			}
			// The value is copied, since the command may be written after the call has returned.
			set := c.B().Arbitrary("SET").Keys(item.Key).Args(string(item.Value)).Args(flags...)
			if item.TTL != 0 {
				set = set.Args("PX", strconv.FormatInt(int64(max(item.TTL, 0)/time.Millisecond)+1, 10))
			}
			commands = append(commands, set.Build())
			sent = append(sent, i)
		}
		return commands
	})
	if err != nil {
		return nil, err
	}
	stored := make([]bool, len(items))
	for i, result := range results {
		err := result.Error()
		if err != nil && !rueidis.IsRedisNil(err) && !strings.HasPrefix(err.Error(), "OOM ") {
			return nil, withoutArguments(err)
		}
		stored[sent[i]] = err == nil
	}
	return stored, nil
}

func (s *shard) Delete(ctx context.Context, keys []string) error {
	results, err := s.master.do(ctx, forKeys(keys, func(b rueidis.Builder, keys []string) rueidis.Completed {
		return b.Del().Key(keys...).Build()
	}))
	for _, result := range results {
		if err := result.Error(); err != nil {
			return withoutArguments(err)
		}
	}
	return err
}

// eval sends a script whole. By its digest, it would take a second round trip after each restart.
func (s *shard) eval(ctx context.Context, script, key string, args ...string) (rueidis.RedisMessage, error) {
	results, err := s.master.do(ctx, func(c rueidis.Client) rueidis.Commands {
		return rueidis.Commands{c.B().Eval().Script(script).Numkeys(1).Key(key).Arg(args...).Build()}
	})
	if err != nil {
		return rueidis.RedisMessage{}, err
	}
	reply, err := results[0].ToMessage()
	return reply, withoutArguments(err)
}

func (s *shard) close() {
	s.replica.close()
	s.master.close()
}
