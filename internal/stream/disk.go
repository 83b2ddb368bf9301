package stream

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"syscall"

	"github.com/weirproxy/weir/internal/datadir"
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
	if _, err := os.Stat(e.ballast()); err == nil {
		return nil
	}
	noise := make([]byte, size) // which no file system can compress
	rand.Read(noise)
	return datadir.WriteFile(e.ballast(), noise)
}

func (e *Engine) ballast() string { return filepath.Join(e.dir, "ballast") }

func (e *Engine) dropBallastIfFull() {
	if file, err := os.Stat(e.ballast()); err == nil {
		if free, _, err := e.Disk(); err == nil && free < file.Size() {
			os.Remove(e.ballast())
		}
	}
}
