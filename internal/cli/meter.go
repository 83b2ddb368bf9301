package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
)

func isTerminal(file *os.File) bool {
	_, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	return err == nil
}

// A meter shows on a terminal how much has been read through it, and for how long it has run.
type meter struct {
	in    io.Reader
	read  atomic.Int64
	ended atomic.Bool
	stop  func() // and clear the line
}

// newMeter takes a size of zero as unknown.
func newMeter(in io.Reader, doing string, size int64) *meter {
	ctx, cancel := context.WithCancel(context.Background())
	var shower sync.WaitGroup
	m := &meter{in: in, stop: func() {
		cancel()
		shower.Wait()
	}}
	if isTerminal(os.Stderr) {
		shower.Go(func() { m.show(ctx, doing, size) })
	}
	return m
}

func (m *meter) show(ctx context.Context, doing string, size int64) {
	const clearLine = "\r\x1b[K"
	defer fmt.Fprint(os.Stderr, clearLine)
	for start := time.Now(); clock.Sleep(ctx, 200*time.Millisecond, nil); {
		amount := config.Size(m.read.Load()).String()
		if m.ended.Load() {
			amount += ", being stored"
		} else if size > 0 {
			amount += " of " + config.Size(size).String()
		}
		fmt.Fprintf(os.Stderr, "%s%s: %s, %s", clearLine, doing, amount, time.Since(start).Round(time.Second))
	}
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.in.Read(p)
	m.read.Add(int64(n))
	m.ended.Store(err != nil)
	return n, err
}
