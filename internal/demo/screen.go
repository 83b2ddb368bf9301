package demo

import (
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A screen is the last lines of a terminal, drawn again in place.
type screen struct {
	state, help, answer string
	figures             []figure
	drawn               int // lines
}

func (s *screen) draw() error {
	const row, bold, plain = "%-38s %13s %13s", "\x1b[1m", "\x1b[m"
	lines := []string{bold + fmt.Sprintf(row, s.state, "without weir", "with weir") + plain}
	for _, f := range s.figures {
		lines = append(lines, fmt.Sprintf(row, f.Label, f.Without, f.With))
	}
	lines = append(lines, "", s.answer, bold+s.help+plain)
	// Lines must neither wrap nor scroll off the top, or the cursor would not find its way back.
	if _, height, err := term.GetSize(unix.Stdout); err == nil && height > 1 {
		lines = lines[:min(len(lines), height-1)]
	}
	const up, noWrap, wrap, clearLine, clearBelow = "\x1b[A", "\x1b[?7l", "\x1b[?7h", "\x1b[2K", "\x1b[J"
	_, err := fmt.Print(strings.Repeat(up, s.drawn) + noWrap + "\r" + clearLine + strings.Join(lines, "\r\n"+clearLine) + "\r\n" + clearBelow + wrap)
	s.drawn = len(lines)
	return err
}
