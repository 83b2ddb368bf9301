package stream

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// reserve allocates room after the end of the newest block, where the file system can.
func (f *folder) reserve(bytes int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	file, err := os.OpenFile(f.block(f.newest), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil && errors.Is(unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, info.Size(), bytes), unix.ENOSPC) {
		return errNoRoom
	}
	return err
}
