package cache

// A Want is a key that memory has no good entry for.
type Want[V any] struct {
	Key string
	// Name is the key in a tier, if that is another. A {hash tag} in it chooses the shard.
	Name string
	// Tags and Seen are as for [Cache.Join].
	Tags []string
	Seen *Entry[V]
	// Accept readies an entry from a tier for this process, and reports whether it is good enough to
	// spare a load.
	Accept func(*Entry[V]) bool
}

// A Flight is one load of a key that others can wait for. Its leader must end it with [Flight.Land].
type Flight[V any] struct {
	// Began is [Cache.Now] from when the flight began.
	Began Stamp
	// Shared says that a tier has landed it.
	Shared bool

	cache  *Cache[V]
	want   Want[V]
	place  place[V] // in the tier, if it has one
	leased bool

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
	return c.JoinWant(Want[V]{Key: key, Seen: seen, Tags: tags})
}

// JoinWant is Join for a flight that may go to [Tier.Lead].
func (c *Cache[V]) JoinWant(w Want[V]) (f *Flight[V], leader bool) {
	key, seen := w.Key, w.Seen
	c.mu.Lock()
	defer c.mu.Unlock()
	// A leader puts its entry before it lands, so under this lock one of the two is always found.
	if held := c.memory().peek(key); held != nil && held != seen && !c.Dropped(held) {
		return nil, false
	}
	if f := c.flights[key]; f != nil {
		if verdict, _ := c.fences.judge(f.want.Tags, f.Began); verdict == 0 {
			return f, false
		}
	}
	f = &Flight[V]{Began: c.Now(), cache: c, want: w, done: make(chan struct{})}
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
	if f.cache.flights[f.want.Key] == f {
		delete(f.cache.flights, f.want.Key)
	}
	f.landed, f.entry, f.err = true, e, err
	close(f.done)
	if s := f.place.shard; s != nil {
		if e != nil && (f.Shared || !e.put.Load()) {
			e = nil
		}
		s.post(parcel[V]{f.place, e, f.leased})
	}
}

// Settle lands the flight with an entry that replaces what the key held: in memory too, if it is to be kept.
func (f *Flight[V]) Settle(e *Entry[V], keep bool) {
	if keep {
		f.cache.Put(f.want.Key, e, f.want.Seen)
	} else if f.want.Seen != nil {
		f.cache.Remove(f.want.Key, f.want.Seen)
	}
	f.Land(e, nil)
}

// Key returns the key that is being loaded.
func (f *Flight[V]) Key() string { return f.want.Key }

// Tags returns those that the flight was joined with.
func (f *Flight[V]) Tags() []string { return f.want.Tags }

// Seen returns what the key held when the load began. It is for the leader.
func (f *Flight[V]) Seen() *Entry[V] { return f.want.Seen }

// Done is closed when the flight has landed. A waiter that gives up does not affect the load.
func (f *Flight[V]) Done() <-chan struct{} { return f.done }

// Result waits for what the flight lands with. A purge may have overtaken the entry: ask [Cache.Purged].
func (f *Flight[V]) Result() (*Entry[V], error) {
	<-f.done
	return f.entry, f.err
}
