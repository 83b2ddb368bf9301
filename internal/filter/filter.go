// Package filter tells which ids certainly do not exist. A filter is a Bloom filter of a source's list and
// of recent additions. Whenever it is in doubt, it lets an id pass.
package filter

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/text/unicode/norm"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
)

const (
	// additionsLast is how long an addition outlives rebuilds and restarts.
	additionsLast = 24 * time.Hour
	// maxAdditions is for one filter within that time.
	maxAdditions = 1_000_000
)

// A Filter is all that is known under one name. It outlives changes to its configuration.
type Filter struct {
	name string
	bits atomic.Pointer[bloom] // nil lets every id pass
	// isSure reports whether the filter has heard of the ids that other nodes have added.
	isSure func() bool

	// An addition and a rebuild both end under mu, so that the new bits have it whichever comes first.
	mu        sync.Mutex
	additions []addition  // the oldest first
	aging     *time.Timer // drops the bits at max_age
	status    client.FilterStatus
}

type addition struct {
	hash uint64
	at   int64 // in Unix nanoseconds
}

// MayHave reports false only for an id that does not exist. It does not keep id.
func (f *Filter) MayHave(id string) bool {
	bits := f.bits.Load()
	hash, ok := hashOf(id)
	return bits == nil || !ok || bits.has(hash) || !f.isSure()
}

// hashOf treats an id as a list does, which cannot hold a blank one or the padding around one.
func hashOf(id string) (hash uint64, ok bool) {
	id = strings.TrimFunc(id, isPadding)
	if strings.ContainsFunc(id, func(c rune) bool { return c > unicode.MaxASCII }) {
		id = norm.NFC.String(strings.Clone(id)) // the copy keeps other ids off the heap
	}
	return xxhash.Sum64String(id), id != ""
}

// add makes ids pass, unless that makes more additions than limit.
func (f *Filter) add(ids hashes, at time.Time, limit int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.recent())+len(ids)/hashSize > limit {
		return false
	}
	ids.each(func(hash uint64) { f.additions = append(f.additions, addition{hash, at.UnixNano()}) })
	if bits := f.bits.Load(); bits != nil {
		ids.each(bits.add)
	}
	return true
}

// recent forgets the additions that have had their time, and returns the rest.
func (f *Filter) recent() []addition {
	for oldest := time.Now().Add(-additionsLast).UnixNano(); len(f.additions) > 0; f.additions = f.additions[1:] {
		if f.additions[0].at >= oldest {
			return f.additions
		}
	}
	f.additions = nil
	return nil
}

// replace puts the bits of a good list to use.
func (f *Filter) replace(bits *bloom, ids int, cfg config.Filter) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, a := range f.recent() {
		bits.addAlone(a.hash)
	}
	f.bits.Store(bits)
	f.status.IDs = ids
	f.status.Loaded = time.Now()
	f.status.Error = ""
	f.status.Loads++
	f.age(cfg.MaxAge)
}

// keepFor changes how long the bits are used, counted from their load. Zero drops them and their history.
func (f *Filter) keepFor(maxAge time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if maxAge == 0 {
		f.bits.Store(nil)
		f.status = client.FilterStatus{Loads: f.status.Loads, Failures: f.status.Failures}
	}
	f.age(maxAge)
}

func (f *Filter) age(maxAge time.Duration) {
	if f.aging != nil {
		f.aging.Stop()
		f.aging = nil
	}
	if bits := f.bits.Load(); bits != nil {
		f.aging = time.AfterFunc(maxAge-time.Since(f.status.Loaded), func() { f.bits.CompareAndSwap(bits, nil) })
	}
}

// fail records a load that failed, and reports whether the one before did not fail alike.
func (f *Filter) fail(err error) (news bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	news = f.status.Error != err.Error()
	f.status.Error = err.Error()
	f.status.Failures++
	return news
}

func (f *Filter) describe() client.FilterStatus {
	f.mu.Lock()
	defer f.mu.Unlock()
	status := f.status
	status.Name, status.Added = f.name, len(f.recent())
	switch bits := f.bits.Load(); {
	case bits != nil:
		status.State, status.Bytes = client.FilterReady, 8*int64(len(bits.words))
	case status.Loaded.IsZero():
		status.State = client.FilterLoading
	default:
		status.State = client.FilterStale
	}
	return status
}
