package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// MaxMessage is the largest body of a message.
const MaxMessage = MB

// Bus holds the limits that all topics and groups share.
type Bus struct {
	MaxDisk Size `yaml:"max_disk"`
	// Dedupe is how long an idempotency key is remembered, and MaxKeys how many are.
	Dedupe  time.Duration `yaml:"dedupe"`
	MaxKeys int           `yaml:"max_keys"`
}

func (b *Bus) setDefaults() { *b = Bus{MaxDisk: 10 * GB, Dedupe: 10 * time.Minute, MaxKeys: 5_000_000} }

func (b *Bus) check(r *report) {
	r.require(b.MaxDisk >= 64*KB, "bus.max_disk", "must be at least 64KB; write a size such as 10GB")
	r.require(b.Dedupe >= 100*time.Millisecond && b.Dedupe <= 14*24*time.Hour, "bus.dedupe", "must be from 100ms to 14d")
	r.require(b.MaxKeys > 0, "bus.max_keys", "must be more than zero")
}

const maxDelay = 366 * 24 * time.Hour

// ParseDelay reads a wait that a caller asks for: a duration, a number of seconds, or nothing for none.
func ParseDelay(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil && !strings.HasPrefix(text, "-") {
		text += "s"
	}
	d, err := parseDuration(text[:min(len(text), 100)])
	if d > maxDelay {
		return 0, fmt.Errorf("%q is longer than a year", text)
	}
	return d, err
}
