package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// writeWhole gives a file its name only once all of it is on disk.
func writeWhole(name string, replace bool, write func(io.Writer) error) error {
	exists := fmt.Errorf("%s exists; choose another name, or replace it with --force", name)
	if old, err := os.Lstat(name); err == nil && !old.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; name one, or - for standard output", name)
	} else if err == nil && !replace {
		return exists
	}
	dir, err := os.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	file, err := os.CreateTemp(dir.Name(), ".weir-backup-*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", name, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if !replace { // one may have been made meanwhile
		if err = os.Link(file.Name(), name); errors.Is(err, fs.ErrExist) {
			return exists
		}
	}
	if replace || err != nil { // some file systems have no links
		if err := os.Rename(file.Name(), name); err != nil {
			return err
		}
	}
	return dir.Sync()
}
