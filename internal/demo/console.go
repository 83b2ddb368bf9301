package demo

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A console is standard input and output: keys and a table on a terminal, and otherwise lines.
type console struct {
	input  chan string
	cooked *term.State // to go back to, while keys are read
	screen *screen     // nil for plain lines
}

func openConsole(ctx context.Context) (c *console, err error) {
	c = &console{input: make(chan string)}
	typed, watched := term.IsTerminal(unix.Stdin), term.IsTerminal(unix.Stdout) && !inBackground(unix.Stdout) && os.Getenv("TERM") != "dumb"
	if watched {
		c.screen = &screen{help: "Ctrl-C quits"}
	}
	switch {
	case typed && inBackground(unix.Stdin): // to touch the terminal would suspend the process
	case typed && watched:
		if c.cooked, err = term.MakeRaw(unix.Stdin); err != nil {
			return nil, err
		}
		c.screen.help, c.screen.answer = keysHelp, "Press s to start a flash sale."
		go c.read(ctx, scanKeys, commandKey)
	default:
		fmt.Printf("Standard input takes %s.\n\n", linesHelp)
		go c.read(ctx, bufio.ScanLines, func(line string) string { return strings.Join(strings.Fields(line), " ") })
	}
	return c, nil
}

func inBackground(terminal int) bool {
	foreground, err := unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	return err == nil && foreground != syscall.Getpgrp()
}

// read ends with the input or the process, since a read of standard input cannot be interrupted.
func (c *console) read(ctx context.Context, split bufio.SplitFunc, tidy func(string) string) {
	input := bufio.NewScanner(os.Stdin)
	input.Split(split)
	for input.Scan() {
		if text := tidy(input.Text()); text != "" {
			select {
			case c.input <- text:
			case <-ctx.Done():
				return
			}
		}
	}
}

// One key may send a sequence with digits in it, as Delete does.
var keystroke = regexp.MustCompile(`(?s)^(\x1b\[[0-9;]*.|.)`)

func scanKeys(data []byte, _ bool) (int, []byte, error) {
	key := keystroke.Find(data)
	return len(key), key, nil
}

// commandKey drops the keys that mean nothing. A raw terminal sends Ctrl-C and Ctrl-D as keys too.
func commandKey(key string) string {
	switch {
	case key == "\x03" || key == "\x04":
		return "q"
	case len(key) == 1 && strings.ContainsAny(key, "spb1234q"):
		return key
	}
	return ""
}

func (c *console) show(state string, figures []figure) error {
	if c.screen != nil {
		c.screen.state, c.screen.figures = state, figures
		return c.screen.draw()
	}
	var without, with strings.Builder
	for _, f := range figures {
		fmt.Fprintf(&without, " %s=%s", f.Key, f.Without)
		fmt.Fprintf(&with, " %s=%s", f.Key, f.With)
	}
	_, err := fmt.Printf("%s | without weir:%s | with weir:%s\n", state, &without, &with)
	return err
}

func (c *console) answer(text string) error {
	if c.screen != nil {
		c.screen.answer = text
		return c.screen.draw()
	}
	_, err := fmt.Println(text)
	return err
}

func (c *console) close() {
	if c.cooked != nil {
		_ = term.Restore(unix.Stdin, c.cooked) // the terminal is gone
	}
}
