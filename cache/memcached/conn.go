package memcached

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
)

type conn struct {
	net.Conn
	replies *bufio.Reader
}

func (c *conn) exchange(request []byte, commands int, read func(*conn, int) error) (err error) {
	if commands == 1 {
		if _, err := c.Write(request); err != nil {
			return err
		}
		return read(c, 0)
	}
	// A server whose replies are not read stops reading, so a long request needs both at once.
	var writer sync.WaitGroup
	var writeErr error
	writer.Go(func() { _, writeErr = c.Write(request) })
	for i := 0; i < commands && err == nil; i++ {
		err = read(c, i)
	}
	if err != nil {
		c.Close()
	}
	writer.Wait()
	return cmp.Or(err, writeErr)
}

// line returns a reply's next line, which is no longer than the buffer.
func (c *conn) line() (string, error) {
	line, err := c.replies.ReadSlice('\n')
	return strings.TrimRight(string(line), " \r\n"), err
}

// oneOf returns the next line, and an error if it is none of those expected.
func (c *conn) oneOf(expected ...string) (string, error) {
	line, err := c.line()
	if err == nil && !slices.Contains(expected, line) {
		err = refused(line)
	}
	return line, err
}

// value returns the data that follows a line.
func (c *conn) value(size int) ([]byte, error) {
	data := make([]byte, size+len(crlf))
	_, err := io.ReadFull(c.replies, data)
	return data[:size], err
}

var errRefused = errors.New("unexpected reply")

func refused(line string) error { return fmt.Errorf("%w %.100q", errRefused, line) }
