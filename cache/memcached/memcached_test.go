package memcached

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/cache/ring"
)

func TestAnItemIsKeptForAtLeastItsTTL(t *testing.T) {
	const month = 30 * 24 * time.Hour
	for ttl, want := range map[time.Duration]int64{
		0: 0, 1: 2, time.Second: 2, time.Second + 1: 3, -time.Hour: 1,
		month - time.Second: 2_592_000, month - time.Second + 1: 0, math.MaxInt64: 0,
	} {
		if got := expiry(ttl); got != want {
			t.Errorf("%v: got %d, want %d", ttl, got, want)
		}
	}
}

func TestAKeyThatCouldBeReadAsACommandIsNotSent(t *testing.T) {
	store, err := Open([]ring.Server{{Addr: "unix:" + t.TempDir() + "/none"}})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	s, ctx := store.Shards()[0], t.Context()
	for _, key := range []string{"", "a b", "a\r\nversion", "é", strings.Repeat("k", 251)} {
		_, getErr := s.Get(ctx, []string{key}, false)
		for _, err := range []error{getErr, s.Delete(ctx, []string{key}), s.Set(ctx, []cache.Item{{Key: key}})} {
			if err == nil || !strings.HasPrefix(err.Error(), "a key is") {
				t.Errorf("%q: %v", key, err)
			}
		}
	}
}
