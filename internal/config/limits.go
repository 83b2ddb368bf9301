package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/template"
)

// MaxLimits is how many limits a route may have.
const MaxLimits = 16

// A Limit bounds what the requests with one key may take. It has one of Rate, Concurrent and Bandwidth.
type Limit struct {
	// Key tells clients apart. Without it, all of the route's requests count together.
	Key        template.Template `yaml:"key"`
	Rate       Rate              `yaml:"rate"`       // of requests, such as 50/s or 5/10m
	Concurrent int               `yaml:"concurrent"` // requests under way
	Bandwidth  Bandwidth         `yaml:"bandwidth"`  // of response bodies, such as 1MB/s
	// Burst is how many requests, or bytes, may come at once.
	Burst Size `yaml:"burst"`
	// Delay is how long a request may wait for its turn.
	Delay time.Duration `yaml:"delay"`
	// Store counts a rate for all nodes together.
	Store string `yaml:"store"`
	// Divert is the upstream that takes what would be refused.
	Divert string `yaml:"divert"`
}

func (l *Limit) check(r *report, path string) {
	r.requireOne(path, "rate", "concurrent", "bandwidth")
	r.require(l.Concurrent > 0 || !r.has(path+".concurrent"), path+".concurrent", "must be more than zero")
	r.require(l.Delay == 0 || l.Rate.Amount > 0, path+".delay", "needs rate")
	r.require(l.Divert == "" || l.Bandwidth.Amount == 0, path+".divert", "needs rate or concurrent")
	r.require(len(l.Key.Refs()) > 0 || !r.has(path+".key"), path+".key",
		"%q refers to nothing in the request; write one such as \"{ip}\", or leave key out to count all requests together", l.Key)
	switch {
	case r.has(path + ".burst"):
		r.require(l.Concurrent == 0, path+".burst", "needs rate or bandwidth")
		r.require(l.Burst > 0, path+".burst", "must be more than zero")
	case l.Delay > 0:
		l.Burst = 1
	default:
		l.Burst = Size(math.Ceil(l.Rate.Amount + l.Bandwidth.Amount))
	}
}

// A Rate is an amount in each period.
type Rate struct {
	Amount float64
	Period time.Duration
}

// Interval returns the nanoseconds that each unit takes.
func (r Rate) Interval() float64 { return float64(r.Period) / r.Amount }

func (r Rate) String() string {
	period := Lifetime(r.Period).String()
	if len(period) == 2 {
		period = strings.TrimPrefix(period, "1")
	}
	return strconv.FormatFloat(r.Amount, 'f', -1, 64) + "/" + period
}

// UnmarshalText reads a rate such as 50/s, 100/m or 5/10m.
func (r *Rate) UnmarshalText(text []byte) error {
	amount, period := cutPeriod(string(text))
	n, err := strconv.ParseFloat(amount, 64)
	*r = Rate{n, period}
	if err != nil || period == 0 || !(n >= 0.001 && n <= 1e12) {
		return fmt.Errorf("%q is not a rate; write one such as 50/s, 100/m, 1000/h or 5/10m", text)
	}
	return nil
}

// A Bandwidth is a rate of bytes.
type Bandwidth struct{ Rate }

// UnmarshalText reads a bandwidth such as 1MB/s.
func (b *Bandwidth) UnmarshalText(text []byte) error {
	amount, period := cutPeriod(string(text))
	var size Size
	if size.UnmarshalText([]byte(amount)) != nil || size == 0 || period == 0 {
		return fmt.Errorf("%q is not a bandwidth; write one such as 512KB/s or 1MB/s", text)
	}
	b.Rate = Rate{float64(size), period}
	return nil
}

var unitSyntax = regexp.MustCompile(`^(?:(s)(?:ec|econd)?|(m)(?:in|inute)?|(h)(?:our)?|(d)(?:ay)?)$`)

// cutPeriod splits a rate at its slash. The period is zero if it is not one.
func cutPeriod(text string) (amount string, period time.Duration) {
	amount, per, _ := strings.Cut(strings.ToLower(text), "/")
	period, _ = parseDuration(unitSyntax.ReplaceAllString(strings.TrimSpace(per), "1$1$2$3$4"))
	return strings.TrimSpace(amount), period
}
