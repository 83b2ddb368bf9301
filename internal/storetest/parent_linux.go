package storetest

import "syscall"

// DiesWithParent covers a test binary that panics or times out, and so runs no cleanup.
func DiesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
