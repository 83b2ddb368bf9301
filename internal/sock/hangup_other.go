//go:build unix && !linux

package sock

import "golang.org/x/sys/unix"

const hangUp = unix.POLLHUP
