package bulkhead

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

// leavesAt is a client that hangs up at a time.
type leavesAt time.Time

func (l leavesAt) Gone() bool                { return !time.Now().Before(time.Time(l)) }
func (leavesAt) Inform(int, exchange.Header) {}

// full returns a bulkhead whose one slot is taken.
func full(queue int) *Bulkhead {
	b := new(Bulkhead)
	b.Resize(config.Pool{Max: 1, Queue: queue})
	_, _ = b.Acquire(nil, 0)
	return b
}

func TestWaitersAreServedInOrderAndTheExcessIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, served := full(3), []int{}
		for i := range 3 {
			go func() {
				slot, _ := b.Acquire(nil, time.Hour)
				served = append(served, i)
				b.Release(slot, 0)
			}()
			synctest.Wait()
		}
		for _, b := range []*Bulkhead{b, full(0)} {
			if _, err := b.Acquire(nil, time.Hour); !errors.Is(err, ErrFull) {
				t.Errorf("got %v", err)
			}
		}
		b.Release(Slot{}, 0)
		if synctest.Wait(); !slices.Equal(served, []int{0, 1, 2}) {
			t.Errorf("the order was %v", served)
		}
	})
}

func TestAWaiterThatIsNoLongerWantedGetsNoSlot(t *testing.T) {
	for name, c := range map[string]struct {
		leaves, patience, freed time.Duration
		want                    error
	}{
		"its time is up":           {time.Hour, time.Second, 2 * time.Second, ErrExpired},
		"its client left":          {time.Second, time.Hour, 2 * time.Second, exchange.ErrClientGone},
		"its client has just left": {10 * ms, time.Hour, 20 * ms, exchange.ErrClientGone},
	} {
		simulate(t, name, func(t *testing.T) {
			b := full(1)
			time.AfterFunc(c.freed, func() { b.Release(Slot{}, 0) })
			_, err := b.Acquire(leavesAt(time.Now().Add(c.leaves)), c.patience)
			time.Sleep(c.freed)
			if status := b.Status(); !errors.Is(err, c.want) || status.Active+status.Queued != 0 {
				t.Errorf("got %v and %+v", err, status)
			}
		})
	}
}

func TestALargerPoolTakesInWaitersAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := full(9)
		for range 4 {
			go b.Acquire(nil, time.Second) //nolint:errcheck // the status tells
		}
		synctest.Wait()
		b.Resize(config.Pool{Max: 3})
		if status := b.Status(); status.Active != 3 || status.Queued != 2 {
			t.Errorf("got %+v", status)
		}
		time.Sleep(time.Second)
	})
}

func TestSlotsNeitherExceedTheMaxNorLeak(t *testing.T) {
	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			random, b, auto := rand.New(rand.NewPCG(seed, 0)), new(Bulkhead), seed%2 == 0
			some := func() time.Duration { return time.Duration(random.IntN(700)) * ms }
			var holders atomic.Int32
			var clients sync.WaitGroup
			for i := range 300 {
				if pool := (config.Pool{Max: 1 + client.PoolMax(random.IntN(8)), Queue: random.IntN(20)}); i%30 == 0 {
					if auto && random.IntN(2) == 0 {
						pool.Max = client.Auto
					}
					b.Resize(pool)
				}
				leaves, patience, work := leavesAt(time.Now().Add(some())), some(), some()
				clients.Go(func() {
					if slot, err := b.Acquire(leaves, patience); err == nil {
						if n := holders.Add(1); n > 8 && !auto {
							t.Errorf("seed %d: %d slots are held", seed, n)
						}
						time.Sleep(work)
						holders.Add(-1)
						b.Release(slot, work)
					}
				})
				time.Sleep(some() / 20)
			}
			clients.Wait()
			if status := b.Status(); status.Active != 0 || status.Queued != 0 {
				t.Errorf("seed %d: %+v is left", seed, status)
			}
		})
	}
}
