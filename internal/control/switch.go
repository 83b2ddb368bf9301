// Package control keeps what operators do at run time, and takes it to all nodes: the routes' switches, and purges.
package control

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
)

// A Switch is how one route is set. The zero value is normal. Its JSON is a stored format.
type Switch struct {
	Mode  client.Mode   `json:"mode"`
	TTL   time.Duration `json:"ttl_ns,omitzero"`
	Until time.Time     `json:"until,omitzero"` // when it goes back to normal, if ever
}

// Parse checks what an operator asks for.
func Parse(asked client.Switch) (Switch, error) {
	mode := strings.ReplaceAll(strings.ToLower(string(asked.Mode)), "-", "_")
	s := Switch{Mode: cmp.Or(client.Mode(mode), client.Normal)}
	ttl, ttlErr := parseSpan("ttl", asked.TTL)
	lasts, forErr := parseSpan("for", asked.For)
	s.TTL = ttl
	if lasts > 0 && lasts < config.Forever {
		s.Until = time.Now().Add(lasts)
	}
	switch {
	case asked.Mode == "" && asked.TTL == "":
		return s, errors.New("give a mode or a ttl; the modes are normal, cache_only, fallback and off")
	case !slices.Contains([]client.Mode{client.Normal, client.CacheOnly, client.Fallback, client.Off}, s.Mode):
		return s, fmt.Errorf("%q is not a mode; the modes are normal, cache_only, fallback and off", asked.Mode)
	case ttlErr == nil && s.IsNormal() && !s.Until.IsZero():
		return s, errors.New("for: a switch ends by going back to normal, so give another mode or a ttl")
	}
	return s, errors.Join(ttlErr, forErr)
}

func parseSpan(key, text string) (time.Duration, error) {
	var span config.Lifetime
	if text != "" && span.UnmarshalText([]byte(text)) != nil {
		return 0, fmt.Errorf("%s: %q is not a duration above zero; write one such as 30s, 10m or 1h", key, text)
	}
	return time.Duration(span), nil
}

// IsNormal reports whether the switch changes nothing.
func (s Switch) IsNormal() bool { return s.TTL == 0 && cmp.Or(s.Mode, client.Normal) == client.Normal }

func (s Switch) equals(other Switch) bool {
	return s.IsNormal() && other.IsNormal() || s.Mode == other.Mode && s.TTL == other.TTL && s.Until.Equal(other.Until)
}

func (s Switch) endedBy(now time.Time) bool { return !s.Until.IsZero() && !now.Before(s.Until) }

// Status describes the switch of a route.
func (s Switch) Status(route string) client.SwitchStatus {
	status := client.SwitchStatus{Route: route, Mode: cmp.Or(s.Mode, client.Normal), Until: s.Until}
	if s.TTL != 0 {
		status.TTL = config.Lifetime(s.TTL).String()
	}
	return status
}
