package config

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A Size is a number of bytes.
type Size int64

// The units of a Size.
const (
	KB Size = 1 << (10 * (iota + 1))
	MB
	GB
	TB
)

var (
	sizeSyntax = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:([kmgt])(?:i?b)?|b)?$`)
	sizeUnits  = map[string]Size{"": 1, "k": KB, "m": MB, "g": GB, "t": TB}
)

// UnmarshalText reads a size such as 64KB, in any letter case.
func (s *Size) UnmarshalText(text []byte) error {
	m := sizeSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(string(text))))
	if m == nil {
		return fmt.Errorf("%q is not a size; write one such as 64KB or 256MB", text)
	}
	number, _ := strconv.ParseFloat(m[1], 64) // the syntax is checked, and an overflow is an infinity
	bytes := number * float64(sizeUnits[m[2]])
	if bytes > float64(1024*TB) {
		return fmt.Errorf("%q is too large", text)
	}
	*s = Size(bytes)
	return nil
}

func (s Size) String() string {
	for i, unit := range []Size{TB, GB, MB, KB} {
		if s >= unit {
			return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(s)/float64(unit)), ".0") + "TGMK"[i:i+1] + "B"
		}
	}
	return fmt.Sprintf("%dB", int64(s))
}

// Forever is longer than any process runs, and short enough to add to another duration.
const Forever = 50 * 365 * 24 * time.Hour

var daysSyntax = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(.*)$`)

func parseDuration(text string) (time.Duration, error) {
	rest, days := strings.ToLower(strings.ReplaceAll(text, " ", "")), 0.0
	if m := daysSyntax.FindStringSubmatch(rest); m != nil {
		days, _ = strconv.ParseFloat(m[1], 64) // the syntax is checked, and an overflow is an infinity
		rest = "0s" + m[2]
	}
	d, err := time.ParseDuration(rest)
	switch {
	case err != nil || d < 0:
		return 0, fmt.Errorf("%q is not a duration; write one such as 500ms, 30s, 1h or 7d", text)
	case days*24+d.Hours() > Forever.Hours():
		return 0, fmt.Errorf("%q is too long", text)
	}
	return d + time.Duration(days*24*float64(time.Hour)), nil
}

// A Lifetime is a duration above zero, or "forever".
type Lifetime time.Duration

// UnmarshalText reads a lifetime.
func (l *Lifetime) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "forever") {
		*l = Lifetime(Forever)
		return nil
	}
	d, err := parseDuration(string(text))
	*l = Lifetime(d)
	if err == nil && d == 0 {
		return fmt.Errorf("%q is no time at all; to cache nothing, write cache: false", text)
	}
	return err
}

func (l Lifetime) String() string {
	if time.Duration(l) >= Forever {
		return "forever"
	}
	return zeroUnits.ReplaceAllString(time.Duration(l).String(), "$1")
}

var zeroUnits = regexp.MustCompile(`([hm])(?:0m)?0s$`)

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

func parseOff(text string, off *bool) error {
	on, err := parseBool(text)
	*off = !on
	if err != nil {
		return fmt.Errorf("expected false or a map of settings, not %q", text)
	}
	return nil
}
