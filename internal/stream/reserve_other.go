//go:build !linux

package stream

func (*folder) reserve(int64) error { return nil }
