package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// MaxMessage is the largest body of a message.
const MaxMessage = MB

// Bus holds the limits that all topics, groups and queues share.
type Bus struct {
	MaxDisk Size `yaml:"max_disk"` // for backlogs, delayed messages, dead letters and jobs
	// Dedupe is how long an idempotency key is remembered, and MaxKeys how many are.
	Dedupe  time.Duration `yaml:"dedupe"`
	MaxKeys int           `yaml:"max_keys"`
	// History is how long a job is kept after it has ended, and MaxHistory how many such are.
	History    time.Duration `yaml:"history"`
	MaxHistory int           `yaml:"max_history"`
	// MaxJobs is for those that have not ended.
	MaxJobs int `yaml:"max_jobs"`

	// With Cluster or NATS, several nodes share the bus. With RabbitMQ, its groups' backlogs are kept there.
	Cluster  *Cluster  `yaml:"cluster"`
	NATS     *NATS     `yaml:"nats"`
	RabbitMQ *RabbitMQ `yaml:"rabbitmq"`
}

func (b *Bus) setDefaults() {
	*b = Bus{MaxDisk: 10 * GB, Dedupe: 10 * time.Minute, MaxKeys: 5_000_000, History: 7 * 24 * time.Hour, MaxHistory: 1_000_000, MaxJobs: 5_000_000}
}

func (b *Bus) check(r *report) {
	r.require(b.MaxDisk >= 64*KB, "bus.max_disk", "must be at least 64KB; write a size such as 10GB")
	r.require(b.Dedupe >= 100*time.Millisecond && b.Dedupe <= 14*24*time.Hour, "bus.dedupe", "must be from 100ms to 14d")
	r.require(b.History > 0, "bus.history", "must be more than zero")
	for key, n := range map[string]int{"max_keys": b.MaxKeys, "max_history": b.MaxHistory, "max_jobs": b.MaxJobs} {
		r.require(n > 0 && n <= 1e9, "bus."+key, "must be more than zero, and at most a billion")
	}
}

// MaxDelay is how far ahead anything can be due.
const MaxDelay = 366 * 24 * time.Hour

// MaxWait is how long a call may wait for work, or for a job's end.
const MaxWait = 5 * time.Minute

// ParseDelay reads a wait that a caller asks for: a duration, a number of seconds, or nothing for none.
func ParseDelay(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil && !strings.HasPrefix(text, "-") {
		text += "s"
	}
	d, err := parseDuration(text[:min(len(text), 100)])
	if d > MaxDelay {
		return 0, fmt.Errorf("%q is longer than a year", text)
	}
	return d, err
}
