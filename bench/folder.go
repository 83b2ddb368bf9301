package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// verifyDisk refuses a folder where a sync costs nothing.
func verifyDisk(dir string) error {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	if stat.Type == unix.TMPFS_MAGIC {
		return fmt.Errorf("%s is in memory: name a folder on a disk with -disk", dir)
	}
	return nil
}

// sizeOfFiles is in bytes, and covers the folders within dir too.
func sizeOfFiles(dir string) (total float64, err error) {
	err = filepath.WalkDir(dir, func(path string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() {
			var info fs.FileInfo
			if info, err = file.Info(); err == nil {
				total += float64(info.Size())
			}
		}
		if errors.Is(err, fs.ErrNotExist) && path != dir {
			return nil // The server is deleting.
		}
		return err
	})
	return total, err
}
