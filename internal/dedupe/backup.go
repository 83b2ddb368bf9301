package dedupe

import (
	"time"

	"github.com/weirproxy/weir/internal/pack"
)

// Cut returns a time that is after that of each key made before the call, and not after that of any made later. It takes
// a few milliseconds, which is all that stamps tell apart.
func Cut() time.Time {
	cut := time.UnixMilli(time.Now().UnixMilli()&^lastingBit + 2)
	time.Sleep(time.Until(cut))
	return cut
}

// Export emits the keys that were made before a [Cut] and have not expired. Each has its whole time, since a backup may
// be older than a stamp can tell.
func (t *Table) Export(cut time.Time, emit func(item []byte) error) error {
	var keys []Key
	var w pack.Writer
	for i := range t.shards {
		keys = keys[:0]
		t.mu.Lock()
		for hash, stamp := range t.shards[i] {
			if age := age(stamp, cut); age > 0 && age < t.window {
				keys = append(keys, Key{hash, stamp})
			}
		}
		t.mu.Unlock()
		for _, k := range keys {
			w = w[:0]
			w.Time(cut.Add(-age(k.stamp, cut)))
			if err := emit(k.Append(w)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Import stores the keys that [Table.Export] has emitted, but for those that have expired or that the table has.
func (t *Table) Import(items [][]byte) error {
	now := time.Now()
	for _, item := range items {
		r := pack.Reader{Rest: item}
		made := r.Time()
		k := KeyFrom(r.Rest)
		if _, known := t.Find(k.Hash, now); !known {
			t.Remember(k, made)
		}
	}
	return t.Save()
}
