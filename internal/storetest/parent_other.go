//go:build !linux

package storetest

import "syscall"

// DiesWithParent can do nothing here.
func DiesWithParent() *syscall.SysProcAttr { return nil }
