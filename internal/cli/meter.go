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

// showProgress keeps a line on a terminal up to date with what is being done, and for how long. It shows nothing of
// what ends quickly. The function that it returns clears the line, and may be called again.
func showProgress(doing func(context.Context) string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var shower sync.WaitGroup
	if isTerminal(os.Stderr) {
		shower.Go(func() {
			const clearLine = "\r\x1b[K"
			shown := false
			for start := time.Now(); clock.Sleep(ctx, 200*time.Millisecond, nil); {
				if text := doing(ctx); ctx.Err() == nil {
					shown = true
					fmt.Fprintf(os.Stderr, "%s%.70s, %s", clearLine, text, time.Since(start).Round(time.Second))
				}
			}
			if shown {
				fmt.Fprint(os.Stderr, clearLine)
			}
		})
	}
	return func() {
		cancel()
		shower.Wait()
	}
}

func waitingForNode(context.Context) string { return "waiting for the node" }

// A meter shows how much has been read through it.
type meter struct {
	in    io.Reader
	read  atomic.Int64
	ended atomic.Bool
	stop  func()
}

// newMeter takes a size of zero as unknown.
func newMeter(in io.Reader, doing string, size int64) *meter {
	m := &meter{in: in}
	m.stop = showProgress(func(context.Context) string {
		amount := doing + ": " + config.Size(m.read.Load()).String()
		if m.ended.Load() {
			return amount + ", being stored"
		} else if size > 0 {
			return amount + " of " + config.Size(size).String()
		}
		return amount
	})
	return m
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.in.Read(p)
	m.read.Add(int64(n))
	m.ended.Store(err != nil)
	return n, err
}
