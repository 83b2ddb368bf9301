package cache

import "time"

// A node is an entry's place in [queues]. One without an entry is the head of a ring of them.
type node[V any] struct {
	key        string
	entry      *Entry[V]
	prev, next *node[V]
	weight     int64
	place      int    // in the deadlines
	halvings   uint32 // those that hits has been through
	hits       uint8
}

func (n *node[V]) expired() bool { return time.Until(n.entry.Until) <= 0 }

func (n *node[V]) unlink() { n.prev.next, n.next.prev = n.next, n.prev }

// push adds a run of linked nodes to the end of the ring that n heads.
func (n *node[V]) push(first, last *node[V]) {
	first.prev, last.next = n.prev, n
	n.prev.next, n.prev = first, last
}

// take moves a whole ring to the end of the one that n heads.
func (n *node[V]) take(head *node[V]) {
	if head.next != head {
		n.push(head.next, head.prev)
		head.prev, head.next = head, head
	}
}

// deadlines is a heap with the first node to expire on top.
type deadlines[V any] []*node[V]

func (d deadlines[V]) Len() int           { return len(d) }
func (d deadlines[V]) Less(i, j int) bool { return d[i].entry.Until.Before(d[j].entry.Until) }

func (d deadlines[V]) Swap(i, j int) {
	d[i], d[j] = d[j], d[i]
	d[i].place, d[j].place = i, j
}

func (d *deadlines[V]) Push(x any) {
	n := x.(*node[V])
	n.place, *d = len(*d), append(*d, n)
}

func (d *deadlines[V]) Pop() any {
	last := len(*d) - 1
	(*d)[last], *d = nil, (*d)[:last]
	return nil
}
