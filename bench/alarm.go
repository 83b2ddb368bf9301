package main

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// An alarm is a kernel timer. Go's own wake an idle process up to a millisecond late,
// which is more than a message takes.
type alarm struct {
	fd   int
	file *os.File
}

func newAlarm() (alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return alarm{}, err
	}
	return alarm{fd, os.NewFile(uintptr(fd), "alarm")}, nil
}

func (a alarm) sleepUntil(t time.Time) error {
	d := time.Until(t)
	if d <= 0 {
		return nil
	}
	if err := unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil); err != nil {
		return err
	}
	var expirations [8]byte
	_, err := a.file.Read(expirations[:])
	return err
}

func (a alarm) close() { _ = a.file.Close() }
