//go:build !linux

package sqltest

import "syscall"

func diesWithParent() *syscall.SysProcAttr { return new(syscall.SysProcAttr) }
