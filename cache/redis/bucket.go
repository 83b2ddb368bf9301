package redis

import (
	"context"
	"fmt"
	"strconv"
	"time"
)

// A bucket is the server's time in microseconds, and how many nanoseconds it then lacked of being full.
// One number for both would be too long for Lua's 53 bits. A refund deletes before it stores, since a
// full server lets a script go on that has written.
const takeScript = `
local cost, capacity, patience = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local at, lacked = string.match(redis.call('GET', KEYS[1]) or '0 0', '(%d+) (%d+)')
local lacks = math.max(lacked - math.max(now - at, 0) * 1e3, 0) + cost
local wait = 0
if cost < 0 then
  redis.call('DEL', KEYS[1])
else
  wait = math.min(math.max(lacks - capacity, 0), 2^62)
  if wait > patience then return {wait, 0} end
end
if lacks > 0 then
  redis.call('SET', KEYS[1], string.format('%.0f %.0f', now, lacks), 'PX', string.format('%.0f', lacks / 1e6 + 2))
end
return {wait, 1}`

// Take takes tokens from a key's bucket, and returns how long to wait until they are due. If that is
// longer than patience, it takes none. Cost is the time in which the tokens refill, and capacity that in
// which the whole bucket does. A negative cost returns tokens, and is always ok.
//
// It takes one round trip and goes by the server's clock. A bucket's key expires once it is full.
func (s *Store) Take(ctx context.Context, key string, cost, capacity, patience time.Duration) (wait time.Duration, ok bool, err error) {
	nanoseconds := func(d time.Duration) string { return strconv.FormatInt(int64(d), 10) }
	reply, err := s.shards[s.Locate(key)].(*shard).eval(ctx, takeScript, key, nanoseconds(cost), nanoseconds(capacity), nanoseconds(patience))
	if err != nil {
		return 0, false, err
	}
	numbers, err := reply.AsIntSlice()
	if err != nil || len(numbers) != 2 {
		return 0, false, fmt.Errorf("unexpected reply %s", reply.String())
	}
	return time.Duration(numbers[0]), numbers[1] == 1, nil
}
