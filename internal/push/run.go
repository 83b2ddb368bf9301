package push

import (
	"net/http"
	"sync"
	"time"

	"github.com/weirproxy/weir/internal/clock"
)

// A breaker opens only a second after the last success, in which a fast sender would spend all attempts of
// hundreds of tasks. So a run of failures slows it down for as long as the breaker may take.
const (
	warningRun = 20 // of errors, of which the backend's being unavailable counts as several
	severity   = 4
	slowPace   = 200 * time.Millisecond
	slowFor    = 2 * time.Second
)

// A run is a sender's failures since its last other answer.
type run struct {
	mu      sync.Mutex
	weight  int
	began   time.Time
	sawOpen bool
}

func isUnavailable(status int) bool {
	return status == http.StatusBadGateway || status == http.StatusServiceUnavailable || status == http.StatusGatewayTimeout
}

// note is told how an attempt has ended, and whether the breaker was open before and after. It reports whether that
// was a failure in an outage, which the one that opens the breaker is not, and how long to pause.
func (r *run) note(status int, err error, wasOpen, isOpen bool) (outage bool, pause time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	outage = isOpen && (wasOpen || r.sawOpen)
	r.sawOpen = isOpen
	if err == nil && status < http.StatusInternalServerError {
		r.weight = 0
		return false, 0
	}
	if r.weight == 0 {
		r.began = clock.Now()
	}
	r.weight++
	if err != nil || isUnavailable(status) {
		r.weight += severity - 1
	}
	if !isOpen && r.weight >= warningRun && clock.Now().Sub(r.began) < slowFor {
		pause = slowPace
	}
	return outage, pause
}
