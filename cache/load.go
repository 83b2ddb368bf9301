package cache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
)

// A load runs the loader for one caller's misses. It has the values of that caller's context, and not its end.
type load[V any] struct {
	*ReadThrough[V]
	ctx context.Context

	ownMu sync.Mutex
	own   map[string]V // what was not shareable
}

func (r *ReadThrough[V]) newLoad(ctx context.Context) *load[V] {
	return &load[V]{ReadThrough: r, ctx: context.WithoutCancel(ctx), own: map[string]V{}}
}

func (l *load[V]) filling(wait func(<-chan struct{}) error) Filling[item[V]] {
	return Filling[item[V]]{Tier: l.tier, Load: l.run, Go: l.start, Wait: wait}
}

func (l *load[V]) start(work func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.life.Err() != nil {
		go work() // whose context has ended
		return
	}
	l.loads.Go(work)
}

// run loads keys together if the loader can, and else side by side, so that none fails for another.
func (l *load[V]) run(flights []*Flight[item[V]]) {
	if l.config.LoadMany != nil || len(flights) == 1 {
		l.together(flights)
		return
	}
	var loads sync.WaitGroup
	slots := make(chan struct{}, loadsAtOnce)
	for i := range flights {
		slots <- struct{}{}
		loads.Go(func() {
			defer func() { <-slots }()
			l.together(flights[i : i+1])
		})
	}
	loads.Wait()
}

const loadsAtOnce = 16

func (l *load[V]) together(flights []*Flight[item[V]]) {
	err := errors.New("cache: the loader has not returned")
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("cache: the loader has panicked: %v", value)
		}
		for _, f := range flights {
			f.Land(nil, err)
		}
	}()
	ctx, cancel := context.WithTimeout(l.ctx, l.config.LoadTimeout)
	defer cancel()
	defer context.AfterFunc(l.life, cancel)()
	var keys []string
	for _, f := range flights {
		keys = append(keys, f.Key())
	}
	began := l.cache.Now()
	values, loadErr := l.config.load(ctx, keys)
	err = loadErr
	if errors.Is(err, ErrNotShareable) {
		l.ownMu.Lock()
		defer l.ownMu.Unlock()
		maps.Copy(l.own, values)
		err = nil
	}
	if loadErr != nil {
		return
	}
	for _, f := range flights {
		value, found := values[f.Key()]
		f.Settle(l.entry(f.Key(), value, found, began), found || l.config.Negative > 0)
	}
}

func (l *load[V]) addOwn(values map[string]V, key string) {
	l.ownMu.Lock()
	defer l.ownMu.Unlock()
	if value, found := l.own[key]; found {
		values[key] = value
	}
}
