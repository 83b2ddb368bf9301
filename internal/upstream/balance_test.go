package upstream

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/exchange"
)

// weighted returns an upstream whose servers are only chosen, and never dialled.
func weighted(t *testing.T, balance string, weights ...int) *rig {
	var servers []string
	for i, weight := range weights {
		servers = append(servers, fmt.Sprintf(`{url: "unix:/%d", weight: %d}`, i, weight))
	}
	return newRig(t, "{balance: %s, servers: [%s]}", balance, strings.Join(servers, ","))
}

func (r *rig) pick(key string) *server {
	s, _ := r.choose(r.view.Load(), &call{req: &exchange.Request{IP: key, Affinity: key}})
	return s
}

const byHeader = `{hash: "{header.Key}"}`

func TestServersGetTheirWeightsShare(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 10 {
		weights, total := make([]int, 2+random.IntN(20)), 0
		for i := range weights {
			weights[i] = 1 + random.IntN(5)
			total += weights[i]
		}
		for balance, slack := range map[string]float64{"round_robin": 0, "least_conn": 0, "ip_hash": 0.2, byHeader: 0.2} {
			r, counts := weighted(t, balance, weights...), map[*server]float64{}
			for i := range 400 * total {
				counts[r.pick(strconv.Itoa(i))]++
			}
			for _, m := range r.view.Load().members {
				if got := counts[m.server] / 400 / float64(m.weight); math.Abs(got-1) > slack {
					t.Errorf("%s of %v: %s got %.2f of its share", balance, weights, m.name, got)
				}
			}
		}
	}
}

func TestLeastConnWeighsTheLoad(t *testing.T) {
	r := weighted(t, "least_conn", 1, 3)
	for range 40 {
		r.pick("").active.Add(1)
	}
	if servers := r.Status().Servers; servers[0].Active != 10 || servers[1].Active != 30 {
		t.Errorf("got %+v", servers)
	}
}

func TestAServerThatLeavesMovesOnlyItsOwnKeys(t *testing.T) {
	for _, balance := range []string{"ip_hash", byHeader} {
		before, after := weighted(t, balance, 1, 2, 1, 3, 1), weighted(t, balance, 1, 2, 1, 3)
		for i := range 2000 {
			key := strconv.Itoa(i)
			if was, is := before.pick(key).name, after.pick(key).name; was != is && was != "unix:/4" {
				t.Fatalf("%s: %s moved from %s to %s", balance, key, was, is)
			}
		}
	}
}

func TestKeysHaveTheSameServersInEveryProcess(t *testing.T) {
	r, got := weighted(t, byHeader, 1, 1, 1), ""
	for i := range 20 {
		got += strings.TrimPrefix(r.pick(strconv.Itoa(i)).name, "unix:/")
	}
	if got != "10022021020012110111" {
		t.Errorf("got %s", got)
	}
}

func TestAHotKeySpillsButAnAddressSticks(t *testing.T) {
	for _, c := range []struct {
		balance           string
		requests, busiest int
	}{{byHeader, 8, 8}, {byHeader, 400, 125}, {"ip_hash", 400, 400}} {
		r := weighted(t, c.balance, 1, 1, 1, 1)
		own := r.pick("hot")
		for range c.requests {
			r.pick("hot").active.Add(1)
		}
		if got := int(own.active.Load()); got != c.busiest {
			t.Errorf("%s: the key's own server has %d of %d", c.balance, got, c.requests)
		}
	}
}
