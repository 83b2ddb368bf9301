package bus

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/stream"
)

// A claim says whose writes need room. Consumers may go further than publishers, since it is by writing (dead
// letters, retries, forwards) that they free any.
type claim uint8

const (
	forPublishers claim = iota
	forConsumers
	forMoves // of what is stored already, and is dropped next
)

const (
	maxReserve = 128 * config.MB
	maxBallast = 8 * config.MB
	statEvery  = 20 * time.Millisecond
)

// room watches max_disk and the file system.
type room struct {
	store *stream.Engine
	// remote is the engine, if its backlogs are not in the store.
	remote Remote

	mu         sync.Mutex
	looked     time.Time
	free, size int64 // of the file system
	stored     int64 // in the store, when those were looked up
}

var errDiskFull = errors.New("the disk is nearly full")

// left returns how many more bytes may be written, and the error for those who come after that.
func (r *room) left(limits config.Bus, c claim) (bytes int64, why error) {
	free, size := r.disk()
	used := r.used()
	most, reserve := limits.MaxDisk, min(maxReserve, config.Size(size/4))
	switch c {
	case forConsumers: // who must be able to go on in what the ballast frees
		most, reserve = most+most/4+4*config.MaxMessage, min(reserve/8, maxBallast/2)
		used = r.store.Stored() // plain clients can fill a broker past any limit
	case forMoves: // the store takes all or none; the part that a limit let in would be repeated with each try
		return math.MaxInt64, nil
	}
	byLimit, byDisk := int64(most)-used, free-int64(reserve)
	if byLimit <= byDisk {
		return byLimit, atMaxDisk(limits.MaxDisk)
	}
	return byDisk, errDiskFull
}

// used returns what counts toward max_disk.
func (r *room) used() int64 {
	if r.remote != nil {
		return r.store.Stored() + r.remote.Stored()
	}
	return r.store.Stored()
}

type atMaxDisk config.Size

func (size atMaxDisk) Error() string {
	return fmt.Sprintf("the bus is at its max_disk of %s, until consumers catch up or dead letters are replayed or discarded", config.Size(size))
}

// check returns an error if there is no room left.
func (r *room) check(limits config.Bus, c claim) error {
	if left, why := r.left(limits, c); left <= 0 {
		return why
	}
	return nil
}

func (r *room) disk() (free, size int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stored := r.store.Stored()
	if time.Since(r.looked) > statEvery {
		if r.free, r.size = r.store.Disk(); r.size == 0 { // unknown, so it is left to a write to find the disk full
			r.free, r.size = int64(1024*config.TB), int64(1024*config.TB)
		}
		r.looked, r.stored = time.Now(), stored
	}
	return r.free - max(0, stored-r.stored), r.size
}

// layBallast writes the ballast file, if that leaves more than the reserve free.
func (r *room) layBallast(limits config.Bus) {
	free, size := r.disk()
	ballast := min(int64(maxBallast), size/16, max(int64(limits.MaxDisk/16), int64(config.MB/4)))
	if free > min(int64(maxReserve), size/4)+ballast {
		if err := r.store.LayBallast(ballast); err != nil {
			slog.Debug("cannot write the ballast file", "error", err)
		}
	}
}
