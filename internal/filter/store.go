package filter

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/stream"
)

// A store is the filters' part of the data folder.
type store interface {
	newList() (*list, error)
	// count is how many ids a filter's last good list had, if it came from this source, and else zero.
	count(name string, source config.Secret) int
	setCount(name string, source config.Secret, ids int)
	record(name string, added hashes) error
	close()
}

// A tally lets a list that has shrunk be noticed across a restart. Its JSON is a stored format.
type tally struct {
	Source string `json:"source_sha256"`
	IDs    int    `json:"ids"`
}

func digest(source config.Secret) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(source))) }

type disk struct {
	dir       string
	additions stream.Log
	table     stream.Table[tally]

	mu      sync.Mutex // for one write at a time, since each that fails restarts the engine
	tallies map[string]tally
	closed  bool
}

// openDisk calls restore with each addition that is stored.
func openDisk(engine *stream.Engine, dir string, restore func(name string, added []byte, at time.Time)) (d *disk, err error) {
	d = &disk{dir: dir}
	if d.table, d.tallies, err = stream.LoadTable[tally](engine, "filters"); err != nil {
		return nil, err
	}
	d.additions, err = stream.OpenLog(engine, "filters", additionsLast, restore)
	return d, err
}

func (d *disk) newList() (*list, error) { return newList(d.dir) }

func (d *disk) count(name string, source config.Secret) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if last := d.tallies[name]; last.Source == digest(source) {
		return last.IDs
	}
	return 0
}

func (d *disk) setCount(name string, source config.Secret, ids int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if now := (tally{digest(source), ids}); now != d.tallies[name] {
		d.tallies[name] = now
		if err := d.table.Put(name, now); err != nil {
			slog.Warn("cannot store the size of the filter's list", "filter", name, "error", err)
		}
	}
}

func (d *disk) record(name string, added hashes) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return errors.New("the node is stopping")
	}
	return d.additions.Append(name, added)
}

func (d *disk) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
}
