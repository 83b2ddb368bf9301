package catalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/problem"
)

// An item is an entry in a backup.
type item struct {
	Name string `json:"name"`
	Entry
}

// Export emits some entries, in the order of their names.
func Export(entries map[string]Entry, emit func(item []byte) error) error {
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		encoded, err := json.Marshal(item{name, entries[name]})
		if err == nil {
			err = emit(encoded)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Import stores the entries that [Export] has emitted, and returns their names. One that the catalog has keeps its keys,
// unless it has none to run by, and is paused if either says so.
func (c *Catalog[C]) Import(cfg *config.Config, items [][]byte) (names []string, err error) {
	given, total := make([]item, len(items)), len(c.entries)
	for i := range given {
		if err := json.Unmarshal(items[i], &given[i]); err != nil {
			return nil, fmt.Errorf("a %s of the backup: %w", c.Noun, err)
		}
		if _, known := c.entries[given[i].Name]; !known {
			total++
		}
	}
	if total > max(config.MaxGroups, len(c.entries), len(given)) {
		return nil, problem.Conflict("there are at most %d %ss, and with the backup's there would be %d", config.MaxGroups, c.Noun, total)
	}
	for _, it := range given {
		own, known := c.entries[it.Name]
		e := own
		if !known || own.Keys == nil && it.Keys != nil && c.InFile(cfg)[it.Name] == nil {
			e = it.Entry
		}
		e.Paused = own.Paused || it.Paused
		if err := c.Store(it.Name, e); err != nil {
			return nil, err
		}
		names = append(names, it.Name)
	}
	return names, nil
}

// Made returns how many have been made through the API.
func (c *Catalog[C]) Made() (n int) {
	for _, e := range c.entries {
		if e.Keys != nil {
			n++
		}
	}
	return n
}
