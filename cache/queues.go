package cache

import (
	"container/heap"
	"iter"
	"sync"
	"sync/atomic"
)

// LFU counts up to maxHits, and halves all counts each time that it has evicted as many entries as it
// holds, turnovers times over. So an entry that is no longer wanted goes after six halvings at most.
const (
	maxHits   = 63
	turnovers = 4
	minPeriod = 64 // evictions, lest a tiny cache forget at once
)

// queues is the holder of [LRU], [LFU] and [FIFO]. It has a queue for each number of hits, and evicts from
// the front of the lowest. A hit sends an entry to the back of the next queue under LFU, to the back of its
// own under LRU, and nowhere under FIFO.
type queues[V any] struct {
	policy    Policy
	evictions *atomic.Uint64

	mu            sync.Mutex
	nodes         map[string]*node[V]
	byHits        [maxHits + 1]node[V]
	deadlines     deadlines[V]
	weight, limit int64
	halvings      uint32
	evicted       int // since the last halving
}

func newQueues[V any](p Policy, evictions *atomic.Uint64) *queues[V] {
	q := &queues[V]{policy: p, evictions: evictions, nodes: map[string]*node[V]{}}
	for i := range q.byHits {
		head := &q.byHits[i]
		head.prev, head.next = head, head
	}
	return q
}

func (q *queues[V]) get(key string) *Entry[V] {
	q.mu.Lock()
	defer q.mu.Unlock()
	n, e := q.find(key)
	if n != nil && q.policy != FIFO {
		q.use(n)
	}
	return e
}

func (q *queues[V]) peek(key string) *Entry[V] {
	q.mu.Lock()
	defer q.mu.Unlock()
	_, e := q.find(key)
	return e
}

func (q *queues[V]) find(key string) (*node[V], *Entry[V]) {
	n := q.nodes[key]
	if n == nil {
		return nil, nil
	}
	if n.expired() {
		q.remove(n)
		return nil, nil
	}
	return n, n.entry
}

func (q *queues[V]) use(n *node[V]) {
	if q.policy == LFU {
		n.hits, n.halvings = min(n.hits>>(q.halvings-n.halvings)+1, maxHits), q.halvings
	}
	n.unlink()
	q.byHits[n.hits].push(n, n)
}

func (q *queues[V]) swap(key string, held, e *Entry[V]) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	n, found := q.find(key)
	switch {
	case found != held:
		return false
	case e != nil:
		q.set(key, n, e)
	case n != nil:
		q.remove(n)
	}
	return true
}

// set gives key's node, which may be nil, an entry. A key that is stored again keeps its standing.
func (q *queues[V]) set(key string, n *node[V], e *Entry[V]) {
	if n == nil {
		n = &node[V]{key: key, entry: e}
		q.nodes[key] = n
		q.byHits[0].push(n, n)
		heap.Push(&q.deadlines, n)
	} else if n.entry != e {
		n.entry = e
		heap.Fix(&q.deadlines, n.place)
		if q.policy == LRU {
			q.use(n)
		}
	}
	weight := int64(weigh(key, e))
	q.weight, n.weight = q.weight-n.weight+weight, weight
	if weight > q.limit {
		q.evict(n)
	}
	q.fit(n)
}

// fit makes room. It spares the node just written, which under LFU would always be the one to go.
func (q *queues[V]) fit(spared *node[V]) {
	for q.weight > q.limit {
		if q.expireOne() {
			continue
		}
		for n := range q.inOrder {
			if n != spared {
				q.evict(n)
				break
			}
		}
	}
}

func (q *queues[V]) inOrder(yield func(*node[V]) bool) {
	for i := range q.byHits {
		for n := q.byHits[i].next; n.entry != nil; n = n.next {
			if !yield(n) {
				return
			}
		}
	}
}

func (q *queues[V]) expireOne() bool {
	due := len(q.deadlines) > 0 && q.deadlines[0].expired()
	if due {
		q.remove(q.deadlines[0])
	}
	return due
}

func (q *queues[V]) evict(n *node[V]) {
	q.remove(n)
	q.evictions.Add(1)
	if q.evicted++; q.evicted >= max(turnovers*len(q.nodes), minPeriod) {
		q.evicted, q.halvings = 0, q.halvings+1
		for hits := 1; hits <= maxHits; hits++ {
			q.byHits[hits/2].take(&q.byHits[hits])
		}
	}
}

func (q *queues[V]) remove(n *node[V]) {
	n.unlink()
	heap.Remove(&q.deadlines, n.place)
	delete(q.nodes, n.key)
	q.weight -= n.weight
}

func (q *queues[V]) all() iter.Seq2[string, *Entry[V]] {
	return func(yield func(string, *Entry[V]) bool) {
		q.mu.Lock()
		defer q.mu.Unlock()
		for key, n := range q.nodes { // a map may change between the steps of a range
			e := n.entry
			q.mu.Unlock()
			more := yield(key, e)
			if q.mu.Lock(); !more {
				return
			}
		}
	}
}

func (q *queues[V]) coldest() iter.Seq2[string, *Entry[V]] {
	return func(yield func(string, *Entry[V]) bool) {
		q.mu.Lock()
		order := make([]*node[V], 0, len(q.nodes)) // hits reorder the queues, and must not wait for yield
		for n := range q.inOrder {
			order = append(order, n)
		}
		q.mu.Unlock()
		for _, n := range order {
			if !yield(n.key, n.entry) {
				return
			}
		}
	}
}

func (q *queues[V]) resize(limit int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.limit = limit
	q.fit(nil)
}

func (q *queues[V]) usage() (entries int, weight int64) {
	for more := true; more; { // hits get their turn, however many entries have expired
		q.mu.Lock()
		more = q.expireOne()
		entries, weight = len(q.nodes), q.weight
		q.mu.Unlock()
	}
	return entries, weight
}

func (q *queues[V]) close() {}
