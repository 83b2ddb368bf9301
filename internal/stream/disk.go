package stream

import (
	"crypto/rand"
	"errors"
	"math"
	"os"
	"path/filepath"
	"syscall"
)

// Stored returns the bytes in all journals of [Payload].
func (e *Engine) Stored() (bytes int64) {
	for _, j := range e.payloads.Range {
		bytes += j.(*Journal).bytes.Load()
	}
	return bytes
}

// Disk returns how much of the engine's file system is free, and its size. That is zero if it is unknown.
func (e *Engine) Disk() (free, size int64) {
	switch {
	case e.host == nil:
		return 0, 0
	case e.disk != nil:
		return e.disk()
	}
	return e.host.disk()
}

func (h *host) disk() (free, size int64) {
	var fs syscall.Statfs_t
	if syscall.Statfs(h.dir, &fs) != nil {
		return 0, 0
	}
	return int64(fs.Bavail * uint64(fs.Bsize)), int64(fs.Blocks * uint64(fs.Bsize))
}

// LayBallast makes a file of this size, unless it is there. The engine gives it up when the disk is full, since
// it has to write in order to start, and to drop records.
func (e *Engine) LayBallast(size int64) error {
	if e.host == nil {
		return nil
	}
	if file, err := os.Stat(e.host.ballast()); err == nil && file.Size() >= size {
		return nil
	}
	noise := make([]byte, size) // which no file system can compress
	rand.Read(noise)
	return os.WriteFile(e.host.ballast(), noise, 0o600) // in place, since a crash would leave a temporary file for good
}

func (h *host) ballast() string { return filepath.Join(h.dir, "ballast") }

func (h *host) dropBallastIfFull() {
	if file, err := os.Stat(h.ballast()); err == nil && h.free() < file.Size() {
		os.Remove(h.ballast())
	}
}

// free takes a file system that does not tell its size to have room. A write then finds out.
func (h *host) free() int64 {
	if free, size := h.disk(); size > 0 {
		return free
	}
	return math.MaxInt64
}

const leastRoom = 64 << 10

var errNoRoom = errors.New("the disk is full")

// makeRoom comes before each change on the node's own server, and refuses it unless its bytes fit. One that fails
// there costs a restart, which interrupts readers and may have to read every block.
func (e *Engine) makeRoom(bytes int) error {
	if e.shared != nil || e.host.hasRoom(bytes) {
		return nil
	}
	return errors.Join(errNoRoom, e.host.mend()) // for readers, if a write has failed
}

func (h *host) hasRoom(bytes int) bool {
	need := leastRoom + int64(bytes)
	if h.free() >= need {
		return true
	}
	h.dropBallastIfFull()
	return h.free() >= need
}
