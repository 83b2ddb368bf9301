package filter

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
)

const (
	maxLoadTime          = 30 * time.Minute
	firstRetry, maxRetry = time.Second, 30 * time.Second
	// A list that has shrunk is believed once this many loads in a row, over this much time, have found it so.
	shrinkLoads, shrinkTime = 3, 10 * time.Second
)

var (
	errSlow   = fmt.Errorf("the load took more than %v", maxLoadTime)
	errShrunk = errors.New("the list has shrunk, so the ids that it has lost still pass")
)

// A follower keeps a filter up with its source, under one configuration.
type follower struct {
	filter *Filter
	cfg    config.Filter
	store  store

	shrunkLoads int
	shrunkSince time.Time

	wanted  chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func follow(f *Filter, cfg config.Filter, store store) *follower {
	ctx, cancel := context.WithCancel(context.Background())
	w := &follower{filter: f, cfg: cfg, store: store, wanted: make(chan struct{}, 1), cancel: cancel}
	w.running.Go(func() { w.run(ctx) })
	return w
}

// refresh asks for a load now, or after the one that is under way.
func (w *follower) refresh() {
	clock.Nudge(w.wanted)
}

func (w *follower) stop() {
	w.cancel()
	w.running.Wait()
}

func (w *follower) run(ctx context.Context) {
	for retry := firstRetry; ; {
		err := w.load(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil && w.filter.fail(err) {
			slog.Warn("cannot load the filter", "filter", w.filter.name, "error", err)
		}
		wait := w.cfg.Refresh
		if err == nil || errors.Is(err, errShrunk) {
			retry = firstRetry
		} else {
			wait = min(wait, retry)
			retry = min(2*retry, maxRetry)
		}
		select {
		case <-ctx.Done():
			return
		case <-w.wanted:
		case <-time.After(wait):
		}
	}
}

func (w *follower) load(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, maxLoadTime, errSlow)
	defer cancel()
	l, err := w.store.newList()
	if err != nil {
		return err
	}
	defer l.close()
	if w.cfg.IsURL() {
		err = l.download(ctx, string(w.cfg.Source), w.cfg.Timeout)
	} else {
		err = l.readFile(ctx, string(w.cfg.Source))
	}
	if err != nil {
		return err
	}
	if before := w.store.count(w.filter.name, w.cfg.Source); w.doubts(l, before) {
		if bits := w.filter.bits.Load(); bits != nil { // what is new in the list exists, whatever it lacks
			err = l.each(ctx, bits.add)
		}
		return errors.Join(fmt.Errorf("%w: it has %d of %d", errShrunk, l.ids, before), err)
	}
	bits := newBloom(l.hashes+w.filter.describe().Added, w.cfg.FalsePositive)
	if err := l.each(ctx, bits.addAlone); err != nil {
		return err
	}
	w.store.setCount(w.filter.name, w.cfg.Source, l.ids)
	w.filter.replace(bits, l.ids, w.cfg)
	return nil
}

// doubts reports whether a list may be a part of the real one, given how many ids the last good one had.
func (w *follower) doubts(l *list, before int) bool {
	w.shrunkLoads++
	if w.shrunkLoads == 1 {
		w.shrunkSince = time.Now()
	}
	shrunk := l.ids < before-before/10 || l.ids < before && l.unended
	if shrunk && (w.shrunkLoads < shrinkLoads || time.Since(w.shrunkSince) < shrinkTime) {
		return true
	}
	w.shrunkLoads = 0
	return false
}
