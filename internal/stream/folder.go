package stream

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// A folder is where the server keeps one stream, as numbered blocks. The server syncs each write to a block, but
// not the folders that it makes or adds a block to. POSIX lets a loss of power take such a file away whole.
// A shared stream has none.
type folder struct {
	blocks string

	mu     sync.Mutex
	newest int // the last block whose name is on disk
}

func (h *host) streamsDir() string { return filepath.Join(h.dir, "jetstream", "$G", "streams") }

func (h *host) folderOf(stream string) *folder {
	return &folder{blocks: filepath.Join(h.streamsDir(), stream, "msgs")}
}

func (f *folder) block(n int) string { return filepath.Join(f.blocks, strconv.Itoa(n)+".blk") }

// sync follows each change. It costs an fsync only if the server has begun a block.
func (f *folder) sync() error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !exists(f.block(f.newest)) { // the stream may have been emptied, which replaces the folder
		return f.syncAll()
	}
	newest := f.newest
	for exists(f.block(newest + 1)) {
		newest++
	}
	if newest > f.newest {
		if err := syncPath(f.blocks); err != nil {
			return err
		}
	}
	f.newest = newest
	return nil
}

// adopt syncs the stream's last record, and its folders. A server that was killed or has failed may have written
// that and not synced it, and yet it is about to be believed: a publisher's retry is confirmed as its duplicate.
func (f *folder) adopt() error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.syncAll(); err != nil {
		return err
	}
	err := syncPath(f.block(f.newest))
	if errors.Is(err, fs.ErrNotExist) { // the server drops blocks by age too
		err = nil
	}
	return errors.Join(err, syncPath(filepath.Dir(filepath.Dir(f.blocks))))
}

func (f *folder) syncAll() error {
	entries, err := os.ReadDir(f.blocks)
	if err != nil {
		return err
	}
	numbers := []int{0}
	for _, entry := range entries {
		if n, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".blk")); err == nil {
			numbers = append(numbers, n)
		}
	}
	if err = errors.Join(syncPath(f.blocks), syncPath(filepath.Dir(f.blocks))); err == nil {
		f.newest = slices.Max(numbers)
	}
	return err
}

// syncParents syncs the folders above one that may be new. Those that weir may not read are not of its making.
func syncParents(dir string) {
	for dir, _ = filepath.Abs(dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		_ = syncPath(filepath.Dir(dir))
	}
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
