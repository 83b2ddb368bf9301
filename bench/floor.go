package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

const floorCommand = "floor"

// floorServer only reads and writes, so no server that uses the same system calls can beat it.
func floorServer() server {
	self, _ := os.Executable() // Without it, the program is reported missing.
	return server{
		name: floorCommand, program: program{name: self, remedy: "build the benchmark again"}, byRowOnly: true,
		args: func(s site) []string { return []string{floorCommand, s.Listen, "http://" + s.Origin + s.path} },
	}
}

// floorHeader makes its replies as long as weir's.
var floorHeader = "X-Padding: " + strings.Repeat("p", 230)

// serveFloor answers each read with the body at a URL, from one epoll loop. It looks at nothing that it reads.
func serveFloor(ctx context.Context, addr, url string) error {
	got, err := fetch(ctx, client, url, nil)
	if err != nil {
		return err
	}
	reply := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\n%s\r\nContent-Length: %d\r\n\r\n%s", floorHeader, len(got.body), got.body)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	file, err := listener.(*net.TCPListener).File()
	if err != nil {
		return err
	}
	defer file.Close()
	poller, err := unix.EpollCreate1(0)
	watch := func(fd int) error {
		return unix.EpollCtl(poller, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(fd)})
	}
	door := int(file.Fd())
	if err == nil {
		err = watch(door)
	}
	runtime.LockOSThread()
	events, request := make([]unix.EpollEvent, 128), make([]byte, 4*kb)
	for err == nil && ctx.Err() == nil {
		n, _ := unix.EpollWait(poller, events, 100) // A signal only ends the wait early.
		for _, e := range events[:max(n, 0)] {
			if fd := int(e.Fd); fd != door {
				answer(fd, request, reply)
			} else if fd, _, err = unix.Accept4(door, unix.SOCK_NONBLOCK); err == nil {
				err = watch(fd)
			}
		}
	}
	return err
}

// answer goes round Go's scheduler, as weir's own calls do.
func answer(fd int, request, reply []byte) {
	call := func(number uintptr, b []byte) int {
		n, _, _ := unix.RawSyscall6(number, uintptr(fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), 0, 0, 0)
		return int(n)
	}
	if call(unix.SYS_RECVFROM, request) <= 0 || call(unix.SYS_SENDTO, reply) != len(reply) {
		_ = unix.Close(fd)
	}
}
