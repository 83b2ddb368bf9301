package rabbitmq

import (
	"maps"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/stream"
)

// A tally is a group's backlog. The broker tells only how many messages wait there, so their size is what weir has
// published and not received, with a guess for all others.
type tally struct {
	// away are at the broker, and near have been received and not acked.
	away, near delivery.Load
	typical    int // of a message's size
	// flying are those away that are not yet confirmed.
	flying int
	// stirred is how many may have been on their way since the last count, and so have escaped it.
	stirred int
}

const firstGuess = 256

func (t *tally) total() delivery.Load {
	return delivery.Load{Count: t.away.Count + t.near.Count, Bytes: t.away.Bytes + t.near.Bytes}
}

func (t *tally) send(size int) {
	t.away.Add(1, size)
	t.flying++
	t.stirred++
}

func (t *tally) receive(size int) {
	t.near.Add(1, size)
	t.typical += (size - t.typical) / 8
	t.stirred++
	t.away.Add(-1, size)
	if t.away.Count <= 0 {
		t.away = delivery.Load{}
	} else if t.away.Bytes <= 0 {
		t.away.Bytes = t.away.Count * t.typical
	}
}

// count takes the broker's word for how many wait, as far as that can be right.
func (t *tally) count(ready int) {
	n, size := min(max(t.away.Count, ready), ready+t.stirred+t.flying), t.typical
	if n < t.away.Count {
		size = t.away.Bytes / t.away.Count
	}
	t.away.Add(n-t.away.Count, size)
	if n == 0 {
		t.away.Bytes = 0
	}
	t.stirred = 0
}

// tallies keep the backlogs' sizes through a restart.
type tallies struct {
	table stream.Table[map[string]delivery.Load]
	// found are those from before the start, and are under the engine's lock.
	found, saved map[string]delivery.Load
}

const (
	talliesRow = "all"
	tallyEvery = 10 * time.Second
)

func (t *tallies) load(store *stream.Engine) error {
	table, rows, err := stream.LoadTable[map[string]delivery.Load](store, "backlogs")
	t.table = table
	t.found = rows[talliesRow]
	t.saved = maps.Clone(rows[talliesRow])
	return err
}

func (e *Engine) keepTallies() {
	for clock.Sleep(e.running, tallyEvery, nil) {
		e.saveTallies()
	}
}

func (e *Engine) saveTallies() {
	now := map[string]delivery.Load{}
	e.mu.Lock()
	maps.Copy(now, e.tallies.found)
	e.mu.Unlock()
	for group, q := range e.allQueues() {
		if count, bytes := q.Backlog(); count > 0 {
			now[group] = delivery.Load{Count: count, Bytes: int(bytes)}
		}
	}
	if !maps.Equal(now, e.tallies.saved) && e.tallies.table.Put(talliesRow, now) == nil { // or else the sizes are guessed
		e.tallies.saved = now
	}
}
