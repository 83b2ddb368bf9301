package dedupe

import (
	"strconv"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/stream"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// opener opens the same table at each call, as a start does.
func opener(t *testing.T) func(window time.Duration) *Table {
	store, err := stream.Start(t.TempDir())
	must(t, err)
	t.Cleanup(store.Close)
	return func(window time.Duration) *Table {
		table, err := Open(store, "keys", window)
		must(t, err)
		return table
	}
}

func remember(table *Table, name string, made time.Time) Key {
	key := NewKey(HashOf(name), made, false)
	table.Remember(key, made)
	return key
}

func has(table *Table, key Key, now time.Time) bool {
	got, found := table.Find(key.Hash, now)
	return found && got == key
}

func TestScopesDoNotRunTogether(t *testing.T) {
	if HashOf("ab", "c") == HashOf("a", "bc") || HashOf("a", "") == HashOf("a") {
		t.Error("two keys have one hash")
	}
}

func TestAKeyIsFoundForItsWindow(t *testing.T) {
	table := opener(t)(time.Hour)
	beforeWrap := time.UnixMilli(time.Now().UnixMilli() | (1<<32 - 1)) // of the stamp's 32 bits
	for _, window := range []time.Duration{time.Minute, 14 * 24 * time.Hour} {
		for _, made := range []time.Time{time.Now(), beforeWrap} {
			table.SetWindow(window)
			key := remember(table, "k", made)
			if !has(table, key, made) || !has(table, key, made.Add(window-5*time.Millisecond)) || has(table, key, made.Add(window+5*time.Millisecond)) {
				t.Errorf("a key of %s does not last for %s", made, window)
			}
		}
	}
	remember(table, "old", time.Now().AddDate(0, 0, -30))
	if table.Len() != 1 {
		t.Errorf("it holds %d keys", table.Len())
	}
}

func TestSavedKeysOutliveARestartWithTheirAge(t *testing.T) {
	open, now := opener(t), time.Now()
	table := open(time.Hour)
	var keys []Key
	for i := range keysPerRecord + 10 {
		keys = append(keys, remember(table, strconv.Itoa(i), now.Add(-time.Minute)))
	}
	must(t, table.Save())
	keys[0] = remember(table, "0", now)
	must(t, table.Save())
	must(t, table.Sweep())

	table = open(time.Hour)
	for i, key := range keys {
		if !has(table, key, now) || has(table, key, now.Add(59*time.Minute+time.Second)) != (i == 0) {
			t.Fatal("lost, or of another age: key", i)
		}
	}
	if table.Len() != len(keys) {
		t.Errorf("it holds %d keys", table.Len())
	}
}

func TestSweepingForgetsOnlyExpiredKeys(t *testing.T) {
	open, now := opener(t), time.Now()
	table := open(time.Hour)
	for i := range 1000 {
		remember(table, strconv.Itoa(i), now.Add(-30*time.Minute))
	}
	fresh := remember(table, "fresh", now)
	must(t, table.Save())
	table.SetWindow(10 * time.Minute)
	for range len(table.shards) {
		must(t, table.Sweep())
	}
	if table.Len() != 1 || !has(table, fresh, now) || !has(open(time.Hour), fresh, now) {
		t.Errorf("it holds %d keys, or not the fresh one", table.Len())
	}

	for i := range table.marks { // as if they had been written long ago
		table.marks[i].before = now.Add(-time.Hour)
	}
	must(t, table.Sweep())
	if n := open(time.Hour).Len(); n != 0 {
		t.Errorf("%d keys are still on disk", n)
	}
}
