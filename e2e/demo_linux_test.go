package e2e

import (
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestDemoTakesKeysAndRestoresTheTerminal(t *testing.T) {
	d := newDemo(t, anyPorts...)
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	defer keyboard.Close()
	must(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(t, err)
	var screen sync.WaitGroup
	t.Cleanup(screen.Wait)
	defer terminal.Close()
	screen.Go(func() { _, _ = io.Copy(&d.out, keyboard) })
	settings := func() unix.Termios {
		now, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS)
		must(t, err)
		return *now
	}
	before := settings()
	d.cmd.Stdin, d.cmd.Stdout, d.stdin = terminal, terminal, keyboard
	d.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	d.start().prints(`q quit`)
	d.send("p")
	d.prints(`\x1b\[A(?s:.*)price that visitors see +44.90 +44.90`)
	d.send("s\x1b[1;2Ab") // Shift-Up is sent with digits in it
	d.prints(`flash sale, stock broken +without weir`)
	d.send("\x03")
	d.ends(0)
	if after := settings(); after != before {
		t.Errorf("the terminal was %+v, and is left %+v", before, after)
	}
}
