package ring

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func mustNew(t *testing.T, servers ...Server) *Ring {
	t.Helper()
	r, err := New(servers)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAFifthShardTakesAFifthOfTheKeysAndNoOtherMoves(t *testing.T) {
	const rings, keys = 50, 10_000
	random, total := rand.New(rand.NewPCG(1, 2)), 0.0
	for range rings {
		var servers []Server
		for i := range 5 {
			servers = append(servers, Server{Addr: fmt.Sprintf("127.0.%d.%d:%d", i, random.IntN(256), 1024+random.IntN(9000))})
		}
		four, five, moved := mustNew(t, servers[:4]...), mustNew(t, servers...), 0.0
		for range keys {
			key := "weir:" + strconv.FormatUint(random.Uint64(), 36)
			if from, to := four.Locate(key), five.Locate(key); to == 4 {
				moved++
			} else if from != to {
				t.Fatalf("%s moved from %d to %d", key, from, to)
			}
		}
		if share := moved / keys; share < 0.15 || share > 0.25 {
			t.Errorf("%.3f of the keys moved in %v", share, servers)
		}
		total += moved
	}
	if share := total / rings / keys; share < 0.19 || share > 0.21 {
		t.Errorf("%.3f of the keys moved on average", share)
	}
}

func TestAnAddressCountsAsTwemproxyNamesIt(t *testing.T) {
	for addr, name := range map[string]string{
		"127.0.0.1:11211": "127.0.0.1", "127.0.0.1:11212": "127.0.0.1:11212", "[::1]:6379": "::1:6379", "[::1]:11211": "::1",
	} {
		if !slices.Equal(mustNew(t, Server{Addr: addr}).points, mustNew(t, Server{Name: name}).points) {
			t.Errorf("%s does not count as %s", addr, name)
		}
	}
}

func TestBadRingsAreRefused(t *testing.T) {
	for _, servers := range [][]Server{
		nil,
		{{Addr: "a:1", Weight: -1}},
		{{Addr: "a:1"}, {Addr: "a:1"}},
		{{Addr: "a:1", Name: "x"}, {Addr: "b:1", Name: "x"}},
	} {
		if _, err := New(servers); err == nil {
			t.Errorf("%v is accepted", servers)
		}
	}
}

func TestLocateAllocatesNothing(t *testing.T) {
	r, key := mustNew(t, Server{Addr: "a:1"}, Server{Addr: "b:1"}), fmt.Sprintf("%0200d", 1)
	if n := testing.AllocsPerRun(100, func() { r.Locate(key) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
