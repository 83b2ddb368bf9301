package main

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
)

const socketTable = "/proc/net/tcp"

// likeEthernet shrinks a socket's segments. With loopback's own, the kernel buffers megabytes for each client.
func likeEthernet(_, _ string, raw syscall.RawConn) error {
	return setOption(raw, func(fd int) error { return syscall.SetsockoptInt(fd, syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 1460) })
}

// resetOnClose frees a socket's port at once. Thousands of abandoned requests a second would use them all up.
func resetOnClose(_, _ string, raw syscall.RawConn) error {
	return setOption(raw, func(fd int) error {
		return syscall.SetsockoptLinger(fd, syscall.SOL_SOCKET, syscall.SO_LINGER, &syscall.Linger{Onoff: 1})
	})
}

func setOption(raw syscall.RawConn, set func(fd int) error) error {
	var err error
	controlErr := raw.Control(func(fd uintptr) { err = set(int(fd)) })
	return errors.Join(controlErr, err)
}

type ports struct{ local, remote int }

// openSockets reads the text of socketTable, where a socket that no process has open has inode 0.
func openSockets(text string) map[ports]bool {
	open := map[ports]bool{}
	for line := range strings.Lines(text) {
		var p ports
		var slot, address int64
		_, err := fmt.Sscanf(line, "%d: %x:%x %x:%x", &slot, &address, &p.local, &address, &p.remote)
		if err == nil && strings.Fields(line)[9] != "0" {
			open[p] = true
		}
	}
	return open
}
