package control

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/pack"
	"github.com/weirproxy/weir/internal/stream"
)

const (
	// A node that has been away for longer than this, or for more, empties its cache.
	purgesLast, purgesHold = time.Hour, 64 << 20
	// maxOwed bounds the purges that a node has yet to store. Past it they become one purge of everything.
	maxOwed = 8 << 20
	// Those that nobody waits for are gathered for this long.
	gatherFor   = 20 * time.Millisecond
	shareWithin = 2500 * time.Millisecond
	namesAtOnce = stream.MaxNews / 4 // bytes
)

// A Cache is what purges act on.
type Cache interface {
	// PurgeHere drops entries from memory, and tells nobody.
	PurgeHere(cache.Purge)
	// Refill fetches a path again, in the background.
	Refill(path string)
}

// Purges takes a node's purges to the others, and brings theirs.
type Purges struct {
	*stream.Feed
	cache Cache
	wake  chan struct{}
	hurry chan struct{}
	stop  context.CancelFunc
	done  chan struct{}

	mu      sync.Mutex
	owed    [][]byte // each as it is stored
	size    int
	told    uint64 // how many have ever been owed,
	stored  uint64 // and how many of them are stored
	changed chan struct{}
	failure error
}

// The kinds of what a record lists.
const (
	hardTags = iota
	softTags
	hardPrefixes
	softPrefixes
	refills
)

var everything = cache.Purge{Prefixes: []string{""}}

// OpenPurges begins to follow the other nodes' purges. Close it before the engine.
func OpenPurges(shared *stream.Engine, c Cache) (p *Purges, err error) {
	p = &Purges{cache: c, wake: make(chan struct{}, 1), hurry: make(chan struct{}, 1), done: make(chan struct{}), changed: make(chan struct{})}
	p.Feed, err = stream.Follow(shared, "purges", stream.Keep{Age: purgesLast, Bytes: purgesHold}, stream.Follower{
		Visit: p.apply, Missed: func() { c.PurgeHere(everything) },
	})
	if err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, p.stop = context.WithCancel(context.Background())
	go p.keepStoring(ctx)
	return p, nil
}

func (p *Purges) apply(news stream.News) {
	var lists [refills + 1][]string
	for r := (pack.Reader{Rest: news.Data}); !news.Own && len(r.Rest) > 0 && r.Err() == nil; {
		if kind, names := uint64(r.Int()), r.Strings(); kind <= refills {
			lists[kind] = append(lists[kind], names...)
		}
	}
	p.cache.PurgeHere(cache.Purge{Tags: lists[hardTags], Prefixes: lists[hardPrefixes]})
	p.cache.PurgeHere(cache.Purge{Tags: lists[softTags], Prefixes: lists[softPrefixes], Soft: true})
	for _, path := range lists[refills] {
		p.cache.Refill(path)
	}
}

// Tell has a purge that this node has made reach the others. It does not wait.
func (p *Purges) Tell(purge cache.Purge) {
	if purge.Soft {
		p.owe(softTags, purge.Tags)
		p.owe(softPrefixes, purge.Prefixes)
	} else {
		p.owe(hardTags, purge.Tags)
		p.owe(hardPrefixes, purge.Prefixes)
	}
}

// TellRefill has the others fetch a path again, after the purges so far.
func (p *Purges) TellRefill(path string) { p.owe(refills, []string{path}) }

func (p *Purges) owe(kind int64, names []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(names) > 0 {
		n, size := 0, 0
		for ; n < len(names) && size < namesAtOnce; n++ {
			size += len(names[n]) + 3
		}
		list := listOf(kind, names[:n])
		p.size += len(list)
		if p.size > maxOwed || len(list) > stream.MaxNews {
			list = listOf(hardPrefixes, everything.Prefixes)
			p.owed = nil
			p.size = 0
		}
		p.owed = append(p.owed, list)
		p.told++
		names = names[n:]
		clock.Nudge(p.wake)
	}
}

func listOf(kind int64, names []string) (w pack.Writer) {
	w.Int(kind)
	w.Strings(names)
	return w
}

// Share returns once the purges so far are stored for all nodes. After an error they are stored as soon as they can be.
func (p *Purges) Share() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for through, end := p.told, time.Now().Add(shareWithin); p.stored < through; {
		if time.Now().After(end) || p.failure != nil && !p.IsCurrent() {
			return cmp.Or(p.failure, errors.New("the store has not answered in time"))
		}
		changed := p.changed
		p.mu.Unlock()
		clock.Nudge(p.hurry)
		clock.Sleep(context.Background(), time.Until(end), changed)
		p.mu.Lock()
	}
	return nil
}

func (p *Purges) keepStoring(ctx context.Context) {
	defer close(p.done)
	for ctx.Err() == nil {
		select {
		case <-p.wake:
			clock.Sleep(ctx, gatherFor, p.hurry)
		case <-ctx.Done():
		}
		for p.storeSome() {
			continue
		}
	}
}

// storeSome reports whether it has stored a record, and there is more.
func (p *Purges) storeSome() (more bool) {
	p.mu.Lock()
	var record []byte
	n := 0
	for ; n < len(p.owed) && len(record)+len(p.owed[n]) <= stream.MaxNews; n++ {
		record = append(record, p.owed[n]...)
	}
	through := p.told - uint64(len(p.owed)-n)
	p.mu.Unlock()
	if n == 0 {
		return false
	}
	err := p.Append("purge", record)

	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil && p.failure == nil {
		slog.Warn("purges wait to be stored for the other nodes", "error", err)
	}
	p.failure = err
	if err == nil {
		p.stored = through
		p.owed = p.owed[max(0, len(p.owed)-int(p.told-through)):]
		p.size = max(0, p.size-len(record))
	}
	close(p.changed)
	p.changed = make(chan struct{})
	if len(p.owed) > 0 {
		clock.Nudge(p.wake)
	}
	return err == nil && len(p.owed) > 0
}

// Close tries once more to store what is owed.
func (p *Purges) Close() {
	p.stop()
	<-p.done
	p.Feed.Close()
}
