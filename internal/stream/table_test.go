package stream

import (
	"maps"
	"testing"
)

func TestATableOutlivesItsServer(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	open := func() (*Engine, Table[int], map[string]int) {
		e, err := Start(dir)
		must(err)
		table, all, err := LoadTable[int](e, "numbers")
		must(err)
		return e, table, all
	}
	e, table, _ := open()
	must(table.Put("a..b *>", 1))
	must(table.Put("gone", 2))
	must(e.host.server.Load().DisableJetStream()) // as a full disk does
	must(table.Delete("gone"))
	must(table.Put("late", 3))
	e.Close()

	e, _, all := open()
	defer e.Close()
	if !maps.Equal(all, map[string]int{"a..b *>": 1, "late": 3}) {
		t.Error(all)
	}
}
