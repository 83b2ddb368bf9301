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

// Disk returns how much of the engine's file system is free, and its size.
func (e *Engine) Disk() (free, size int64, err error) {
	var fs syscall.Statfs_t
	err = syscall.Statfs(e.dir, &fs)
	return int64(fs.Bavail * uint64(fs.Bsize)), int64(fs.Blocks * uint64(fs.Bsize)), err
}

// LayBallast makes a file of this size, unless it is there. The engine gives it up when the disk is full, since
// it has to write in order to start, and to drop records.
func (e *Engine) LayBallast(size int64) error {
	if file, err := os.Stat(e.ballast()); err == nil && file.Size() >= size {
		return nil
	}
	noise := make([]byte, size) // which no file system can compress
	rand.Read(noise)
	return os.WriteFile(e.ballast(), noise, 0o600) // in place, since a crash would leave a temporary file for good
}

func (e *Engine) ballast() string { return filepath.Join(e.dir, "ballast") }

func (e *Engine) dropBallastIfFull() {
	if file, err := os.Stat(e.ballast()); err == nil && e.free() < file.Size() {
		os.Remove(e.ballast())
	}
}

// free takes a file system that does not tell its size to have room. A write then finds out.
func (e *Engine) free() int64 {
	free, size, err := e.Disk()
	if err != nil || size == 0 {
		return math.MaxInt64
	}
	return free
}

const leastRoom = 64 << 10

var errNoRoom = errors.New("the disk is full")

// makeRoom comes before each change, and refuses it unless its bytes fit. One that fails in the server costs a
// restart, which interrupts readers and may have to read every block.
func (e *Engine) makeRoom(bytes int) error {
	need := leastRoom + int64(bytes)
	if e.free() >= need {
		return nil
	}
	if e.dropBallastIfFull(); e.free() >= need {
		return nil
	}
	return errors.Join(errNoRoom, e.mend()) // for readers, if a write has failed
}
