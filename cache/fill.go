package cache

// A Filling says how [Cache.Fill] gets what memory lacks.
type Filling[V any] struct {
	Tier *Tier[V] // or nil
	// Load loads some keys together. It should put each entry that may be kept, and land each flight.
	// One that it leaves was not shareable.
	Load func([]*Flight[V])
	// Go runs a load, which belongs to no caller.
	Go func(func())
	// Wait waits for a flight. An error ends the fill. If it is nil, nothing is waited for.
	Wait func(done <-chan struct{}) error
}

// A Result is what has become of a [Want]. With neither an entry nor an error, it was not shareable.
type Result[V any] struct {
	Entry *Entry[V]
	Err   error
	// Stale is the best that the key held before, if anything.
	Stale *Entry[V]
	// Led says that this call has loaded it, and Shared that it came from the tier.
	Led, Shared bool
}

// Fill gets entries for some keys. Those that no one is loading are loaded together, and for the others
// it waits. It tries again for an entry that a purge has overtaken; so that purges cannot starve it, it
// then takes any whose load began after the call did.
func (c *Cache[V]) Fill(wants []Want[V], how Filling[V]) ([]Result[V], error) {
	results, arrived := make([]Result[V], len(wants)), c.Now()
	left := make([]int, len(wants))
	for i := range left {
		left[i] = i
	}
	for round := 0; len(left) > 0; round++ {
		flights := c.launch(wants, left, results, how)
		if how.Wait == nil {
			return nil, nil
		}
		for _, f := range flights {
			if f != nil {
				if err := how.Wait(f.Done()); err != nil {
					return nil, err
				}
			}
		}
		var again []int
		for n, i := range left {
			r, f := &results[i], flights[n]
			if f != nil {
				r.Entry = f.entry
				r.Err = f.err
				r.Stale = f.want.Seen
				r.Shared = f.Shared
			} else { // it has been filled since it was seen
				r.Entry = c.Get(wants[i].Key)
			}
			overtaken := r.Entry != nil && c.Purged(r.Entry) && (round == 0 || r.Entry.Began < arrived)
			if overtaken || f == nil && (r.Entry == nil || !wants[i].Accept(r.Entry)) {
				wants[i].Seen = c.Get(wants[i].Key)
				again = append(again, i)
			}
		}
		left = again
	}
	return results, nil
}

// launch joins the flights of some wants, and starts those that are new.
func (c *Cache[V]) launch(wants []Want[V], indexes []int, results []Result[V], how Filling[V]) (flights []*Flight[V]) {
	var led []*Flight[V]
	for _, i := range indexes {
		f, leader := c.JoinWant(wants[i])
		flights = append(flights, f)
		results[i].Led = leader
		if leader {
			led = append(led, f)
		}
	}
	if len(led) > 0 {
		how.Go(func() {
			defer func() {
				for _, f := range led {
					f.Land(nil, nil)
				}
			}()
			how.Tier.Lead(led, how.Load)
		})
	}
	return flights
}
