// Package dedupe remembers idempotency keys for a time, through restarts.
package dedupe

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/pack"
	"github.com/weirproxy/weir/internal/stream"
)

const (
	keysPerRecord = 32 << 10
	markEvery     = 10 * time.Second
)

// A Table holds keys in memory, and in a journal of its own from the next Save on. Until then the caller keeps
// them with what they were given for, so that one write stores both or neither.
type Table struct {
	journal *stream.Journal

	saving sync.Mutex
	marks  []mark

	mu      sync.Mutex
	window  time.Duration
	shards  [256]map[Hash]uint32 // so that sweeping one is quick
	size    int
	swept   uint8
	unsaved []byte
}

// A mark says that the journal's records up to one were written before a time.
type mark struct {
	through uint64
	before  time.Time
}

// Open loads the table with this name.
func Open(engine *stream.Engine, name string, window time.Duration) (*Table, error) {
	journal, err := stream.OpenJournal(engine, name, stream.Bookkeeping)
	if err != nil {
		return nil, err
	}
	t, now := &Table{journal: journal, window: window}, time.Now()
	for i := range t.shards {
		t.shards[i] = map[Hash]uint32{}
	}
	for record, err := range journal.Read(0, journal.Last(), ">").All() {
		if err != nil {
			return nil, err
		}
		r := pack.Reader{Rest: record.Data}
		written := r.Time()
		t.mark(record.Seq, written)
		if now.Sub(written) < window {
			for key := range slices.Chunk(r.Rest, KeySize) {
				t.put(KeyFrom(key))
			}
		}
	}
	return t, nil
}

func (t *Table) mark(seq uint64, written time.Time) {
	if n := len(t.marks); n > 0 && written.Before(t.marks[n-1].before) {
		t.marks[n-1].through = seq
	} else {
		t.marks = append(t.marks, mark{seq, written.Add(markEvery)})
	}
}

// SetWindow changes how long keys are remembered.
func (t *Table) SetWindow(window time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.window = window
}

// Len returns how many keys the table holds, with those that have expired and are not yet swept.
func (t *Table) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.size
}

// Find returns the key with this hash, if it was seen within the window.
func (t *Table) Find(hash Hash, now time.Time) (Key, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	stamp, ok := t.shards[hash[0]][hash]
	return Key{hash, stamp}, ok && age(stamp, now) < t.window
}

// Covers reports whether a key that was made at this time would still be remembered.
func (t *Table) Covers(made time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Since(made) < t.window
}

// Remember adds a key that was made at this time.
func (t *Table) Remember(k Key, made time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(made) < t.window {
		t.put(k)
		t.unsaved = k.Append(t.unsaved)
	}
}

func (t *Table) put(k Key) {
	shard := t.shards[k.Hash[0]]
	before := len(shard)
	shard[k.Hash] = k.stamp
	t.size += len(shard) - before
}

// Save returns when all keys that were remembered before the call are on disk. Concurrent calls share a write.
func (t *Table) Save() error {
	t.saving.Lock()
	defer t.saving.Unlock()
	t.mu.Lock()
	keys := t.unsaved
	t.unsaved = nil
	t.mu.Unlock()

	var records []stream.Record
	now := time.Now()
	for some := range slices.Chunk(keys, keysPerRecord*KeySize) {
		var w pack.Writer
		w.Time(now)
		records = append(records, stream.Record{Subject: "keys", Data: append(w, some...)})
	}
	err := t.journal.Append(records...)
	if err != nil {
		t.mu.Lock()
		t.unsaved = append(keys, t.unsaved...)
		t.mu.Unlock()
	} else if len(records) > 0 {
		t.mark(t.journal.Last(), now)
	}
	return err
}

// Sweep forgets expired keys: on disk, and in as much of memory as it can go through in a few milliseconds.
func (t *Table) Sweep() error {
	now, window := time.Now(), time.Duration(0)
	for i := 0; i == 0 || i < len(t.shards) && time.Since(now) < 5*time.Millisecond; i++ {
		window = t.sweepShard(now)
	}
	t.saving.Lock()
	defer t.saving.Unlock()
	expired := slices.IndexFunc(append(t.marks, mark{before: now}), func(m mark) bool { return now.Sub(m.before) < window })
	if expired <= 0 {
		return nil
	}
	err := t.journal.Trim(t.marks[expired-1].through)
	if err == nil {
		t.marks = t.marks[expired:]
	}
	return err
}

func (t *Table) sweepShard(now time.Time) (window time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.swept++
	shard := t.shards[t.swept]
	before := len(shard)
	maps.DeleteFunc(shard, func(_ Hash, stamp uint32) bool { return age(stamp, now) >= t.window })
	t.size -= before - len(shard)
	if len(shard) == 0 && before > 0 {
		t.shards[t.swept] = map[Hash]uint32{} // a map never shrinks
	}
	return t.window
}
