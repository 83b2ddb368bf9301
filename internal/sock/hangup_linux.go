package sock

import "golang.org/x/sys/unix"

// hangUp is the event by which poll tells that the peer has closed its sending side.
const hangUp = unix.POLLRDHUP
