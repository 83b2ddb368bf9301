package filter

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
)

// minCapacity leaves a small filter room for additions.
const minCapacity = 4096

// A bloom is a Bloom filter of hashes, to which one may add while others read.
type bloom struct {
	words  []uint64
	probes uint64
	seed   uint64 // so that no absent id passes every build
}

func newBloom(capacity int, falsePositive float64) *bloom {
	probes := -math.Log2(falsePositive)
	size := float64(max(capacity, minCapacity)) * probes / math.Ln2
	return &bloom{make([]uint64, int(size/64)+1), uint64(math.Round(probes)), rand.Uint64()}
}

// probe returns the place of one of a hash's bits. They follow from it as SplitMix64's values do from a seed.
func (b *bloom) probe(hash, i uint64) (word *uint64, mask uint64) {
	x := hash + b.seed + i*0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	x ^= x >> 31
	at, _ := bits.Mul64(x, uint64(len(b.words)))
	return &b.words[at], 1 << (x % 64)
}

func (b *bloom) has(hash uint64) bool {
	for i := range b.probes {
		if word, mask := b.probe(hash, i); atomic.LoadUint64(word)&mask == 0 {
			return false
		}
	}
	return true
}

func (b *bloom) add(hash uint64) {
	for i := range b.probes {
		atomic.OrUint64(b.probe(hash, i))
	}
}

// addAlone is a faster add, for a filter that nobody else has yet.
func (b *bloom) addAlone(hash uint64) {
	for i := range b.probes {
		word, mask := b.probe(hash, i)
		*word |= mask
	}
}
