package rabbitmq

import (
	"context"
	"sync"
)

// A watched value can be waited on.
type watched[T any] struct {
	mu      sync.Mutex
	value   T
	changed chan struct{}
}

// get returns the value, and a channel that its next change closes.
func (w *watched[T]) get() (T, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.changed == nil {
		w.changed = make(chan struct{})
	}
	return w.value, w.changed
}

func (w *watched[T]) update(change func(*T)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.value)
	if w.changed != nil {
		close(w.changed)
		w.changed = nil
	}
}

func (w *watched[T]) set(value T) { w.update(func(v *T) { *v = value }) }

// await returns the value once it is as wanted, or else with the cause of the context's end.
func (w *watched[T]) await(ctx context.Context, wanted func(T) bool) (T, error) {
	for {
		value, changed := w.get()
		if wanted(value) {
			return value, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return value, context.Cause(ctx)
		}
	}
}
