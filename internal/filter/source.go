package filter

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

// settle is how long a file must have been left alone to count as whole.
const settle = time.Second

// unpack undoes gzip, if that is what the content is.
func unpack(content io.Reader) (text io.Reader, packed bool, err error) {
	buffered := bufio.NewReaderSize(content, bufferSize)
	switch magic, err := buffered.Peek(2); {
	case string(magic) == "\x1f\x8b":
		if text, err = gzip.NewReader(buffered); err != nil {
			return nil, true, fmt.Errorf("the list is cut: %w", err)
		}
		return text, true, nil
	case err != nil && !errors.Is(err, io.EOF):
		return nil, false, fmt.Errorf("the list is cut: %w", err)
	}
	return buffered, false, nil
}

func (l *list) readFile(ctx context.Context, name string) error {
	if info, err := os.Stat(name); err == nil && !info.Mode().IsRegular() { // opening a pipe could wait for ever
		return errors.New("the source is not a regular file")
	}
	file, err := os.Open(name)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot open the file: %w", failed.Err) // without the name, which may be a mistyped URL
	}
	defer file.Close()
	before, err := file.Stat()
	if err != nil {
		return err
	}
	settled := time.After(min(time.Until(before.ModTime().Add(settle)), settle))
	text, _, err := unpack(file)
	if err == nil {
		err = l.read(ctx, text)
	}
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-settled:
	}
	after, err := file.Stat()
	if err == nil && (after.Size() != before.Size() || !after.ModTime().Equal(before.ModTime())) {
		return errors.New("the file is being written")
	}
	return err
}
