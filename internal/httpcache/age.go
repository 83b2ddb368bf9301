package httpcache

import (
	"net/http"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
)

// initialAge follows RFC 9111, 4.2.3. The delay counts only behind another cache: an origin's own
// reply is new when it is sent, however long it took to make.
func initialAge(header exchange.Header, ask asking) time.Duration {
	var age time.Duration
	for first := range header.List("Age") {
		if seconds, rest := cutSeconds(first); rest != first {
			age = seconds + ask.arrived.Sub(ask.sent)
		}
		break
	}
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		// A date is rounded down, so its first second proves no age.
		age = max(age, clamp(ask.arrived.Sub(date))-time.Second)
	}
	return age
}

// expiresAfter returns the lifetime that Expires gives. An invalid date is in the past (RFC 9111, 5.3).
func expiresAfter(header exchange.Header, arrived time.Time) time.Duration {
	if !header.Has("Expires") {
		return unset
	}
	expires, err := http.ParseTime(header.Get("Expires"))
	if err != nil {
		return 0
	}
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		arrived = date
	}
	return clamp(expires.Sub(arrived))
}

// accelExpires reads nginx's X-Accel-Expires: seconds from now, or "@" and a Unix time.
func accelExpires(header exchange.Header, now time.Time) time.Duration {
	value := header.Get("X-Accel-Expires")
	if d, ok := parseSeconds(value); ok {
		return d
	}
	if text, ok := strings.CutPrefix(value, "@"); ok {
		if at, ok := parsePosition(text); ok {
			return clamp(time.Unix(min(at, 1<<40), 0).Sub(now))
		}
	}
	return unset
}

func clamp(d time.Duration) time.Duration { return min(max(d, 0), maxSeconds*time.Second) }
