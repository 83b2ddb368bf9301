// Package datadir keeps the data folder: what a node stores between runs.
package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// format is the version of the folder's layout, kept in its file of the same name.
const format = "1"

// A Dir is the path of a data folder.
type Dir string

// Open makes the folder if need be, checks that this version of weir can read it, and keeps other
// processes out of it until the lock is closed or this one ends.
func (d Dir) Open() (lock io.Closer, err error) {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data folder: %w", err)
	}
	// An empty folder was made for weir. One with other files in it is not weir's to lock down.
	if files, err := os.ReadDir(string(d)); err == nil && len(files) == 0 {
		_ = os.Chmod(string(d), 0o700) // a mount point may belong to another user; the files are private anyway
	}
	held := flock.New(filepath.Join(string(d), "lock"))
	if locked, err := held.TryLock(); err != nil {
		return nil, fmt.Errorf("cannot lock the data folder: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("the data folder %s is locked by another weir; give this one its own with data or --data", d)
	}
	found, err := d.readOrCreate("format", format)
	if err == nil && found != format {
		err = fmt.Errorf("the data folder %s has format %q, and this weir reads format %s", d, found, format)
	}
	if err != nil {
		held.Close()
		return nil, err
	}
	return held, nil
}

// Token returns the API token that the folder holds.
func (d Dir) Token() (string, error) { return d.read("token") }

// EnsureToken returns the API token that the folder holds, and makes one if it has none.
func (d Dir) EnsureToken() (string, error) { return d.readOrCreate("token", rand.Text()) }

func (d Dir) read(name string) (string, error) {
	path := filepath.Join(string(d), name)
	content, err := os.ReadFile(path)
	text := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	if err == nil && text == "" {
		err = fmt.Errorf("%s is empty; remove it, and weir writes it again", path)
	}
	return text, err
}

// readOrCreate creates a file that is not there.
func (d Dir) readOrCreate(name, text string) (string, error) {
	if found, err := d.read(name); !errors.Is(err, fs.ErrNotExist) {
		return found, err
	}
	if err := WriteFile(filepath.Join(string(d), name), []byte(text+"\n")); err != nil {
		return "", fmt.Errorf("cannot write to the data folder: %w", err)
	}
	return text, nil
}

// WriteFile writes a file with mode 0600, whole or not at all, even if the power fails.
func WriteFile(path string, content []byte) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
