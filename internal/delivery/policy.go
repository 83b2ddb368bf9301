package delivery

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/weirproxy/weir/internal/config"
)

// A Policy is a dispatcher's settings. The zero one gives up on nothing.
type Policy struct {
	config.Delivery
	// AtMostOnce makes any attempt the last, and a task done however that ends.
	AtMostOnce bool
}

// backoff returns the wait after this many attempts. Jitter lengthens it, and yet it stays within the maximum.
func backoff(retry config.Retry, attempts int) time.Duration {
	const jitter = 0.25
	longest := float64(retry.MaxBackoff) / (1 + jitter)
	wait := min(float64(retry.Backoff)*float64(uint64(1)<<min(max(attempts, 1)-1, 63)), longest)
	return time.Duration(wait * (1 + jitter*rand.Float64()))
}

// HasExpired reports whether work whose age began at this time is to be given up.
func (p Policy) HasExpired(since, now time.Time) bool {
	return p.Expires > 0 && now.Sub(since) >= p.Expires
}

// ExpiryError returns the reason for giving up such work, with the error of its last attempt if it has had one.
func (p Policy) ExpiryError(last string) string {
	if last != "" {
		last = "; the last attempt failed: " + last
	}
	return fmt.Sprintf("expired after %s%s", config.Lifetime(p.Expires), last)
}
