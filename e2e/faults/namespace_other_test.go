//go:build !linux

package faults

import "testing"

func enclose(t *testing.T, _ ...string) { t.Skip("network namespaces need Linux") }

func furnish(*testing.T) {}
