package cache

// A Flight is one load of a key that others can wait for. Its leader must end it with [Flight.Land].
type Flight[V any] struct {
	// Began is [Cache.Now] from when the flight began.
	Began Stamp

	cache *Cache[V]
	key   string
	tags  []string

	done   chan struct{}
	landed bool // guarded by cache.mu
	entry  *Entry[V]
	err    error
}

// Join returns the flight for key, and whether the caller leads it. seen is what Get returned to the
// caller. If the key has been filled since, there is no flight: the caller should Get again.
//
// tags are those that the entry is known to have before it is loaded. Once a purge has reached one
// of them, later callers get a new flight and do not wait for a result that they could not use.
func (c *Cache[V]) Join(key string, seen *Entry[V], tags []string) (f *Flight[V], leader bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// A leader puts its entry before it lands, so under this lock one of the two is always found.
	if held := c.memory().peek(key); held != nil && held != seen && !c.Dropped(held) {
		return nil, false
	}
	if f := c.flights[key]; f != nil {
		if verdict, _ := c.fences.judge(f.tags, f.Began); verdict == 0 {
			return f, false
		}
	}
	f = &Flight[V]{Began: c.Now(), cache: c, key: key, tags: tags, done: make(chan struct{})}
	c.flights[key] = f
	return f, true
}

// Flying reports whether key is being loaded. It does not keep key.
func (c *Cache[V]) Flying(key string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.flights[key] != nil
}

// Land ends the flight and gives its waiters an entry, an error, or neither, which means that the
// result was not shareable. Only the first call counts. Landing a nil flight does nothing.
func (f *Flight[V]) Land(e *Entry[V], err error) {
	if f == nil {
		return
	}
	f.cache.mu.Lock()
	defer f.cache.mu.Unlock()
	if f.landed {
		return
	}
	if f.cache.flights[f.key] == f {
		delete(f.cache.flights, f.key)
	}
	f.landed, f.entry, f.err = true, e, err
	close(f.done)
}

// Done is closed when the flight has landed. A waiter that gives up does not affect the load.
func (f *Flight[V]) Done() <-chan struct{} { return f.done }

// Result waits for what the flight lands with. A purge may have overtaken the entry: ask [Cache.Purged].
func (f *Flight[V]) Result() (*Entry[V], error) {
	<-f.done
	return f.entry, f.err
}
