package limit

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

// The model counts tokens, as the textbook does.
func TestBucketsAgreeWithAModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random, buckets := rand.New(rand.NewPCG(1, 2)), NewBuckets()
		pace := Pace{Interval: float64(time.Second), Burst: 3}
		spent := map[uint64]time.Duration{} // in a token's worth of time each
		for range 20_000 {
			pause := time.Duration(random.IntN(3)) * time.Millisecond
			time.Sleep(pause)
			for key := range spent {
				spent[key] = max(spent[key]-pause, 0)
			}
			key, patience := 1+random.Uint64N(300)*shards, time.Duration(random.IntN(2))*time.Second
			want := max(spent[key]+time.Second-3*time.Second, 0)
			wait, ok := buckets.Take(key, pace, 1, patience)
			if wait != want || ok != (want <= patience) {
				t.Fatalf("got %v %t, want %v", wait, ok, want)
			}
			if ok && random.IntN(10) == 0 {
				buckets.Refund(key, pace, 1)
			} else if ok {
				spent[key] += time.Second
			}
		}
	})
}

func TestAFloodOfKeysFreesNoOneAndBoundsMemory(t *testing.T) {
	const flood = 10_000_000
	for _, burst := range []int64{1, 5} {
		random, buckets := rand.New(rand.NewPCG(3, 4)), NewBuckets()
		pace := Pace{Interval: float64(time.Hour), Burst: burst}
		var limited []uint64
		for range 1000 {
			limited = append(limited, random.Uint64())
			buckets.Take(limited[len(limited)-1], pace, burst, 0)
		}
		for range flood {
			if _, ok := buckets.Take(random.Uint64(), pace, 1, 0); !ok {
				t.Fatal("a new key was refused")
			}
		}
		late := random.Uint64()
		buckets.Take(late, pace, burst, 0)
		for _, key := range append(limited, late) {
			if _, ok := buckets.Take(key, pace, 1, 0); ok {
				t.Fatalf("with a burst of %d, a client was freed", burst)
			}
		}
		size := 0
		for i := range buckets.shards {
			size += len(buckets.shards[i].table) * ways * 16
		}
		if size > 16<<20 {
			t.Errorf("the table has %d bytes", size)
		}
	}
}
