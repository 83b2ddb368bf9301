package backup

import (
	"os"
)

// A spool keeps a file until it has an error, and then only pretends to, so that the rest can still be measured.
type spool struct {
	*os.File
	err error
}

func newSpool(folder string) (*spool, error) {
	file, err := os.CreateTemp(folder, "restore-*")
	if err == nil {
		_ = os.Remove(file.Name()) // now, so that a crash leaves nothing
	}
	return &spool{File: file}, err
}

func (s *spool) Write(p []byte) (int, error) {
	if s.err == nil {
		_, s.err = s.File.Write(p)
	}
	return len(p), nil
}
