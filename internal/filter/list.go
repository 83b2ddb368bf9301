package filter

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"unicode"

	"github.com/cespare/xxhash/v2"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

const (
	maxIDs     = 200_000_000
	maxLine    = 1 << 20
	bufferSize = 64 << 10
)

const hashSize = 8

// hashes are those of some ids, one after the other. They are XXH64, and a stored format.
type hashes []byte

func (h hashes) with(hash uint64) hashes { return binary.LittleEndian.AppendUint64(h, hash) }

func (h hashes) each(visit func(uint64)) {
	for ; len(h) >= hashSize; h = h[hashSize:] {
		visit(binary.LittleEndian.Uint64(h))
	}
}

// A list is one reading of a source. A filter cannot be sized until the ids are counted, so their
// hashes wait in a file.
type list struct {
	file        *os.File
	ids, hashes int
	// unended means that the last line has no newline, as is usual for a list that is cut.
	unended bool
}

func newList(dir string) (*list, error) {
	file, err := os.CreateTemp(dir, "filter-*")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // now, so that a crash leaves nothing; where an open file cannot go, close removes it
	return &list{file: file}, nil
}

func (l *list) close() {
	l.file.Close()
	os.Remove(l.file.Name())
}

var jsonStart = regexp.MustCompile(`^(?:\[|\{\s*(?:"|\}|$))`)

// isPadding says what does not count around an id, as in a column that is saved as CSV. A request's id loses the
// same, so one that really has it still passes.
func isPadding(c rune) bool {
	return c == '"' || c == '\'' || c == ',' || c == ';' || unicode.IsSpace(c)
}

// scanLines ends a line at LF, CRLF or CR.
func scanLines(data []byte, atEOF bool) (taken int, line []byte, err error) {
	switch end := bytes.IndexAny(data, "\r\n"); {
	case end < 0:
		return bufio.ScanLines(data, atEOF)
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	case string(data[end:]) == "\r" && !atEOF:
		return 0, nil, nil
	default:
		return end + 1, data[:end], nil
	}
}

// read takes the ids in a text, one on each line. Its errors quote none of it.
func (l *list) read(ctx context.Context, text io.Reader) error {
	lines := bufio.NewScanner(transform.NewReader(text, encoding.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, bufferSize), maxLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		taken, line, err := scanLines(data, atEOF)
		if taken > 0 {
			l.unended = taken == len(line)
		}
		return taken, line, err
	})
	out := bufio.NewWriterSize(l.file, bufferSize)
	for number := 1; ctx.Err() == nil && lines.Scan(); number++ {
		id := bytes.TrimFunc(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")), isPadding)
		switch {
		case len(id) == 0:
			continue
		case id[0] == '<' || l.ids == 0 && jsonStart.Match(id):
			return fmt.Errorf("line %d is HTML, XML or JSON, not an id", number)
		case slices.Min(id) < ' ':
			return fmt.Errorf("line %d has a tab or another control character", number)
		case l.ids == maxIDs:
			return fmt.Errorf("the list has more than %d ids", maxIDs)
		}
		readings := readingsOf(out.AvailableBuffer(), norm.NFC.Bytes(id))
		if _, err := out.Write(readings); err != nil {
			return err
		}
		l.ids++
		l.hashes += len(readings) / hashSize
	}
	switch err := lines.Err(); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, bufio.ErrTooLong):
		return errors.New("a line is longer than 1MB")
	case err != nil:
		return fmt.Errorf("the list is cut: %w", err)
	case l.ids == 0:
		return errors.New("the list is empty")
	}
	return out.Flush()
}

// readingsOf appends the hash of a line, and that of its first column if it has several. Either may be the id.
func readingsOf(h hashes, line []byte) hashes {
	h = h.with(xxhash.Sum64(line))
	if end := bytes.IndexAny(line, ",;"); end >= 0 {
		h = h.with(xxhash.Sum64(bytes.TrimFunc(line[:end], isPadding)))
	}
	return h
}

// each visits the hash of every id.
func (l *list) each(ctx context.Context, visit func(uint64)) error {
	buffer := make(hashes, bufferSize)
	for at, end := int64(0), hashSize*int64(l.hashes); at < end && ctx.Err() == nil; at += bufferSize {
		part := buffer[:min(bufferSize, end-at)]
		if _, err := l.file.ReadAt(part, at); err != nil {
			return err
		}
		part.each(visit)
	}
	return context.Cause(ctx)
}
