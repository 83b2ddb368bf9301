package filter

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/pack"
)

// Export emits each addition that lasts, for a backup.
func (s *Set) Export(emit func(item []byte) error) error {
	s.mu.Lock()
	filters := maps.Clone(s.filters)
	s.mu.Unlock()
	var w pack.Writer
	for name, f := range filters {
		f.mu.Lock()
		additions := f.recent() // whose elements never change
		f.mu.Unlock()
		for _, a := range additions {
			w = w[:0]
			w.String(name)
			w.Time(time.Unix(0, a.at))
			if err := emit(hashes(w).with(a.hash)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Import makes the additions that [Set.Export] has emitted anew, unless they have had their time. A filter that is not
// configured keeps them for when it is.
func (s *Set) Import(items [][]byte) error {
	now, byName := time.Now(), map[string]hashes{}
	for _, item := range items {
		r := pack.Reader{Rest: item}
		if name := r.Text(); now.Sub(r.Time()) < additionsLast && len(r.Rest) == hashSize {
			byName[name] = append(byName[name], r.Rest...)
		}
	}
	for name, all := range byName {
		for added := range slices.Chunk(all, hashSize*maxAtOnce) {
			s.mu.Lock()
			s.named(name).add(added, now, math.MaxInt)
			s.mu.Unlock()
			if err := s.record(name, added); err != nil {
				return err
			}
		}
	}
	return nil
}
