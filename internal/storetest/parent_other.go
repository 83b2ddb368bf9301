//go:build !linux

package storetest

import "syscall"

func diesWithParent() *syscall.SysProcAttr { return nil }
