package main

import (
	"crypto/rand"
	"strconv"
	"strings"
	"sync/atomic"
)

const (
	smallMessage = 256
	largeMessage = 64 << 10

	jsonType = "application/json"
	seqField = "seq"
	firstSeq = 1_000_000_000 // Gives every sequence number ten digits, and so every message one size.
)

// A source makes numbered messages for any number of publishers, each message once.
type source struct {
	rest   string // What follows the number in every body.
	keys   string // What begins every idempotency key.
	size   int
	count  int
	handed atomic.Int64
}

// newSource's messages are orders with as many lines as fit, since one long string would be too easy to parse.
func newSource(count, size int) *source {
	room := size - len(new(source).appendBody(nil, 0)) - len(`,"lines":[],"note":""}`)
	item := func() string { return `{"sku":"` + rand.Text() + `","count":2,"price":19.95}` }
	items := make([]string, room/len(item()+","))
	for i := range items {
		items[i] = item()
	}
	list := strings.Join(items, ",")
	return &source{
		rest:  `,"lines":[` + list + `],"note":"` + strings.Repeat("n", room-len(list)) + `"}`,
		keys:  rand.Text()[:20],
		size:  size,
		count: count,
	}
}

// take hands out the numbers from first up to end. There are n of them, or fewer as the source runs dry.
func (s *source) take(n int) (first, end int) {
	end = int(s.handed.Add(int64(n)))
	return min(end-n, s.count), min(end, s.count)
}

func (s *source) taken() int { return min(int(s.handed.Load()), s.count) }

func (s *source) body(seq int) []byte { return s.appendBody(make([]byte, 0, s.size), seq) }

func (s *source) appendBody(to []byte, seq int) []byte {
	to = strconv.AppendInt(append(to, `{"`+seqField+`":`...), int64(firstSeq+seq), 10)
	return append(to, s.rest...)
}

// key is about as long as a UUID, and as far from sorted.
func (s *source) key(seq int) string { return s.keys + strconv.FormatUint(scramble(seq), 16) }

// scramble is SplitMix64, which gives no two numbers the same result.
func scramble(seq int) uint64 {
	x := uint64(seq) + 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
