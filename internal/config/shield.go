package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weirproxy/weir/client"
)

// Health says how sick servers are found. In the file it may be the path alone.
type Health struct {
	// Path is what each server is asked for. Empty means no active checks.
	Path    HealthPath    `yaml:"path"`
	Every   time.Duration `yaml:"every"`   // the time between checks
	Timeout time.Duration `yaml:"timeout"` // for one check
	// Fails and Passes are how many checks in a row take a server down, and bring it back.
	Fails  int `yaml:"fails"`
	Passes int `yaml:"passes"`
	// Passive ejects a server whose answers to clients fail.
	Passive Breaker `yaml:"passive"`
}

// UnmarshalText reads the short form.
func (h *Health) UnmarshalText(text []byte) error { return h.Path.UnmarshalText(text) }

func (h *Health) check(r *report, path string) {
	for _, key := range []string{"every", "timeout", "fails", "passes"} {
		r.require(h.Path != "" || !r.has(path+"."+key), path+"."+key, "needs a path to ask for, such as /healthz")
	}
	r.require(h.Every >= 10*time.Millisecond, path+".every", "must be at least 10ms")
	r.require(h.Timeout > 0, path+".timeout", "must be more than zero")
	r.require(h.Fails > 0, path+".fails", "must be more than zero")
	r.require(h.Passes > 0, path+".passes", "must be more than zero")
	h.Passive.check(r, path+".passive")
}

// A HealthPath is a path, perhaps with a query.
type HealthPath string

// UnmarshalText reads a path.
func (p *HealthPath) UnmarshalText(text []byte) error {
	var location Location
	if !strings.HasPrefix(string(text), "/") || location.UnmarshalText(text) != nil {
		return fmt.Errorf("%q is not a path; write one such as /healthz", text)
	}
	*p = HealthPath(location.Target)
	return nil
}

// Pool bounds what an upstream is given at once.
type Pool struct {
	// Max is for requests under way, and Queue for those that wait their turn.
	Max   client.PoolMax `yaml:"max"`
	Queue int            `yaml:"queue"`
	// Idle is for the connections kept to each server.
	Idle int `yaml:"idle"`
}

// With returns the pool after a change made at run time.
func (p Pool) With(change client.PoolChange) (Pool, error) {
	if change.Max != nil {
		p.Max = *change.Max
	}
	if change.Queue != nil {
		p.Queue = *change.Queue
	}
	if change.Idle != nil {
		p.Idle = *change.Idle
	}
	r := new(report)
	p.check(r, "pool")
	if len(r.faults) > 0 {
		return p, fmt.Errorf("%s: %s", r.faults[0].Key, r.faults[0].Message)
	}
	return p, nil
}

func (p Pool) check(r *report, path string) {
	const most = 1_000_000
	r.require(p.Max == client.Auto || p.Max >= 1 && p.Max <= most, path+".max", "must be from 1 to %d, or auto", most)
	r.require(p.Queue >= 0 && p.Queue <= most, path+".queue", "must be from 0 to %d", most)
	r.require(p.Idle >= 0 && p.Idle <= most, path+".idle", "must be from 0 to %d", most)
}

// Breaker says when an upstream, or one server, is given a rest. In the file it may be false.
type Breaker struct {
	Off bool
	// Failures in a row open it, and so does this Rate of them.
	Failures int     `yaml:"failures"`
	Rate     float64 `yaml:"rate"`
	// Cooldown is the first rest. Each further one is twice as long, up to MaxCooldown.
	Cooldown    time.Duration `yaml:"cooldown"`
	MaxCooldown time.Duration `yaml:"max_cooldown"`
}

// UnmarshalText reads the short form, true or false.
func (b *Breaker) UnmarshalText(text []byte) error { return parseOff(string(text), &b.Off) }

func (b *Breaker) check(r *report, path string) {
	if !r.has(path + ".max_cooldown") {
		b.MaxCooldown = max(b.MaxCooldown, b.Cooldown)
	}
	r.require(b.Failures > 0, path+".failures", "must be more than zero")
	r.require(b.Rate > 0 && b.Rate <= 1, path+".rate", "must be a share above 0 and up to 1, such as 0.5")
	r.require(b.Cooldown > 0, path+".cooldown", "must be more than zero")
	r.require(b.MaxCooldown >= b.Cooldown, path+".max_cooldown", "must be at least the cooldown, %s", b.Cooldown)
}

// Retries says when an idempotent request that a server has failed goes to another. In the file it may
// be Max alone, or false.
type Retries struct {
	Max int `yaml:"max"` // for one request
	// Budget is the share of requests that may be retried on servers that are failing too.
	Budget   float64 `yaml:"budget"`
	Statuses []int   `yaml:"statuses"` // the answers that are retried
	// Timeout is how long one server may take while another could be tried. Zero means no limit of its own.
	Timeout time.Duration `yaml:"timeout"`
}

// UnmarshalText reads the short forms.
func (t *Retries) UnmarshalText(text []byte) error {
	if n, err := strconv.Atoi(string(text)); err == nil {
		t.Max = n
	} else if on, err := parseBool(string(text)); err != nil {
		return fmt.Errorf("expected a number, false or a map of settings, not %q", text)
	} else if !on {
		t.Max = 0
	}
	return nil
}

func (t *Retries) check(r *report, path string) {
	r.require(t.Max >= 0 && t.Max <= 10, path+".max", "must be from 0 to 10")
	r.require(t.Budget >= 0 && t.Budget <= 1, path+".budget", "must be a share from 0 to 1, such as 0.1")
	for i, status := range t.Statuses {
		r.require(status/100 == 5, index(path+".statuses", i), "must be from 500 to 599")
	}
}
