package stream

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
)

// sharing is what an engine has that is not the node's alone.
type sharing struct {
	namespace string
	process   string // this one, among all that ever use the engine
	// replicas returns how many copies a new stream should have, and how few will do.
	replicas func() (wanted, fewest int)
	// vet returns an error unless the server can keep what weir promises.
	vet func() error
	// replicated holds while this node's copies have lately been up to date, as under load they are only now and then.
	replicated *Term
	// size is that of a cluster by this node's file, and largest by any node's.
	size    int
	largest atomic.Int64
	// outflanked says that another node reaches more of the others than this one does.
	outflanked atomic.Bool

	close  func()
	upkeep sync.WaitGroup
}

func (e *Engine) share(namespace string) *sharing {
	s := &sharing{namespace: namespace, process: rand.Text()[:13], vet: func() error { return nil }}
	open, end := context.WithCancelCause(context.Background())
	e.open = open
	s.close = func() { end(errors.New("weir is stopping")) }
	e.shared = s
	s.replicated = NewTerm(open, errBehind)
	return s
}

// IsShared reports whether other nodes use the engine too.
func (e *Engine) IsShared() bool { return e.shared != nil }

// IsReplicated reports whether this node has an up-to-date copy of each stream, if it is meant to have any.
func (e *Engine) IsReplicated() bool { return e.host == nil || e.shared.replicated.Holds() }

// Size returns how many nodes the cluster has by this one's file, or zero on an external server.
func (e *Engine) Size() int { return e.shared.size }

// Hear tells of what the nodes say: the largest Size among them, which differ while a cluster grows, and whether one of
// them reaches more of the others than this one does.
func (e *Engine) Hear(largest int, outflanked bool) {
	e.shared.largest.Store(int64(largest))
	e.shared.outflanked.Store(outflanked)
}

// Misfit returns why another node has lately been turned away, or nil.
func (e *Engine) Misfit() error {
	if e.host == nil {
		return nil
	}
	return e.host.log.lastMisfit()
}

// Process returns a word that stands for this process among those that share the engine.
func (e *Engine) Process() string { return e.shared.process }

// Conn returns the connection of a shared engine, and the start of the subjects on which its nodes may speak.
func (e *Engine) Conn() (_ *nats.Conn, prefix string) { return e.conn, e.shared.namespace + ".node." }

// Until returns a shared engine whose calls end with a context. Do not close it.
func (e *Engine) Until(ctx context.Context) *Engine {
	view := *e
	view.open = ctx
	return &view
}

// Within returns a shared engine as the owner of its journals and tables uses it: it makes no change unless the term
// holds, and its Disk is the fullest of all nodes'. Do not close it.
func (e *Engine) Within(term *Term, disk func() (free, size int64)) *Engine {
	view := *e
	view.term, view.payloads, view.disk = term, new(sync.Map), disk
	return &view
}

// Holds reports whether this process is the one that may act on what the engine has.
func (e *Engine) Holds() bool { return e.term == nil || e.term.Holds() }
