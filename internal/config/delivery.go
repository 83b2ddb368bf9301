package config

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/weirproxy/weir/client"
)

// Delivery says how work is handed to those who do it.
type Delivery struct {
	// Push makes weir post the work to an upstream. Without it, consumers pull.
	Push *Push `yaml:"push"`
	Rate Rate  `yaml:"rate"` // of attempts, evenly spaced, such as 50/s
	// Concurrency is how many attempts may be under way. Without it, any number of pulled ones may.
	Concurrency int           `yaml:"concurrency"`
	Lease       time.Duration `yaml:"lease"` // how long a consumer has to ack
	// Expires is the age at which work is given up, if any.
	Expires    time.Duration `yaml:"expires"`
	Retry      Retry         `yaml:"retry"`
	MaxBacklog Backlog       `yaml:"max_backlog"` // a count or a size, at which new work is refused
}

// Retry says how often, and when, work is tried again.
type Retry struct {
	Attempts   int           `yaml:"attempts"`    // the first included
	Backoff    time.Duration `yaml:"backoff"`     // the first wait, which doubles after each attempt
	MaxBackoff time.Duration `yaml:"max_backoff"` // the longest wait
}

const (
	defaultPushes = 16
	maxPushes     = 10_000
)

func (d *Delivery) setDefaults() {
	d.Lease, d.Retry = 30*time.Second, Retry{Attempts: 10, Backoff: time.Second, MaxBackoff: 10 * time.Minute}
}

// check is told whether weir makes a call of its own for each attempt.
func (d *Delivery) check(r *report, path string, c *Config, calls bool) {
	d.Push.check(r, path+".push", c.Upstreams)
	if r.has(path + ".concurrency") {
		r.require(d.Concurrency > 0, path+".concurrency", "must be more than zero")
		r.require(d.Concurrency <= maxPushes || !calls, path+".concurrency", "must be at most %d", maxPushes)
	} else if calls {
		d.Concurrency = defaultPushes
	}
	r.require(d.Lease >= 10*time.Millisecond, path+".lease", "must be at least 10ms")
	r.require(d.Expires > 0 || !r.has(path+".expires"), path+".expires", "must be more than zero")
	r.require(d.Retry.Attempts > 0, path+".retry.attempts", "must be more than zero; the first attempt counts")
	switch {
	case !r.has(path + ".retry.max_backoff"):
		d.Retry.MaxBackoff = max(d.Retry.MaxBackoff, d.Retry.Backoff)
	case !r.has(path + ".retry.backoff"):
		d.Retry.Backoff = min(d.Retry.MaxBackoff, d.Retry.Backoff)
	}
	r.require(d.Retry.MaxBackoff >= d.Retry.Backoff, path+".retry.max_backoff", "must be at least backoff")
	r.require(d.Retry.MaxBackoff <= MaxDelay, path+".retry", "a wait is at most a year")
}

// Push makes weir deliver by a POST.
type Push struct {
	Upstream string `yaml:"upstream" schema:"required"` // the one to post to
	Path     Target `yaml:"path"`                       // a template
	// Secret signs each request, unless it is empty.
	Secret Secret `yaml:"secret"`
}

func (p *Push) setDefaults() { _ = p.Path.UnmarshalText([]byte("/")) } // which is a path

// SigningKey returns the secret's bytes. Standard Webhooks writes them in base64, after a prefix.
func (p *Push) SigningKey() ([]byte, error) {
	if encoded, ok := strings.CutPrefix(string(p.Secret), "whsec_"); ok {
		return base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	}
	return []byte(p.Secret), nil
}

func (p *Push) check(r *report, path string, upstreams map[string]*Upstream) {
	if p == nil {
		return
	}
	if requireNamed(r, path+".upstream", "upstream", p.Upstream, upstreams) {
		r.require(upstreams[p.Upstream].Forward.Body, path+".upstream", "%s is sent no bodies, by its forward.body", p.Upstream)
	}
	key, err := p.SigningKey()
	r.require(p.Secret == "" || err == nil && len(key) > 0, path+".secret", "what follows whsec_ must be base64")
	r.require(p.Secret != client.HiddenSecret, path+".secret", "give it again; replies do not show it")
	r.require(!r.blank[path+".secret"], path+".secret", "has no value")
}

// A Backlog limits the work that waits, by count or by size. The zero one stands for half of bus.max_disk.
type Backlog struct {
	Count int
	Size  Size
}

// UnmarshalText reads a number or a size.
func (b *Backlog) UnmarshalText(text []byte) (err error) {
	if b.Count, err = strconv.Atoi(string(text)); err != nil {
		b.Count, err = 0, b.Size.UnmarshalText(text)
	}
	if err != nil || b.Count <= 0 && b.Size == 0 {
		return fmt.Errorf("%q is not a backlog's limit; write a count such as 100000, or a size such as 1GB", text)
	}
	return nil
}

func (b Backlog) String() string {
	if b.Count > 0 {
		return strconv.Itoa(b.Count)
	}
	if exact := new(Size); exact.UnmarshalText([]byte(b.Size.String())) == nil && *exact == b.Size {
		return b.Size.String()
	}
	return fmt.Sprintf("%dB", b.Size)
}

// Within returns the limit, with its default filled in.
func (b Backlog) Within(bus Bus) Backlog {
	if b == (Backlog{}) {
		b.Size = bus.MaxDisk / 2
	}
	return b
}

// IsReachedBy reports whether this much work leaves no room for more.
func (b Backlog) IsReachedBy(count int, bytes int64) bool {
	return b.Count > 0 && count >= b.Count || b.Size > 0 && Size(bytes) >= b.Size
}

// Idle returns the keys of what delivers nothing, and only sees out the attempts that are under way.
func Idle() Delivery {
	var d Delivery
	d.setDefaults()
	d.Retry.Attempts = math.MaxInt
	return d
}
