//go:build unix && !(linux && (amd64 || arm64))

package sock

import (
	"errors"
	"syscall"
)

func recv(fd uintptr, p []byte, flags int) (int, syscall.Errno) {
	n, _, err := syscall.Recvfrom(int(fd), p, flags)
	errno, _ := errors.AsType[syscall.Errno](err)
	return n, errno
}

// send writes from a alone; the caller comes back for the rest.
func send(fd uintptr, a, _ []byte) (int, syscall.Errno) {
	n, err := syscall.Write(int(fd), a)
	errno, _ := errors.AsType[syscall.Errno](err)
	return n, errno
}
