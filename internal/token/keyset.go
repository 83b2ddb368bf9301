package token

import (
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/exchange"
)

// retryAfter is the wait after a failed fetch, while there are no keys at all.
const retryAfter = time.Second

// A KeySet follows the keys that an issuer publishes. It keeps the last good ones while the issuer is down.
type KeySet struct {
	location string
	keys     atomic.Pointer[keys]
	every    time.Duration
	// A token that no key fits may be the first since a rotation, or one of a flood.
	budget *rate.Limiter
	wanted chan struct{}

	mu      sync.Mutex
	fetched chan struct{} // closed by the fetch that requests wait for; nil if there is none

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Watch fetches a key set now, and again at an interval. Close it when done.
func Watch(location string, every time.Duration) *KeySet {
	ctx, stop := context.WithCancel(context.Background())
	s := &KeySet{
		location: location, every: every, budget: rate.NewLimiter(rate.Every(5*time.Second), 3),
		wanted: make(chan struct{}, 1), fetched: make(chan struct{}), stop: stop,
	}
	s.running.Go(func() { s.follow(ctx) })
	return s
}

// Close stops fetching.
func (s *KeySet) Close() {
	s.stop()
	s.running.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.budget.SetBurst(0)
	if s.fetched != nil {
		close(s.fetched)
	}
}

func (s *KeySet) follow(ctx context.Context) {
	for failing := false; ; {
		fetched, err := fetchKeys(ctx, s.location)
		if old := s.current(); err == nil && (old == nil || old.text != fetched.text) {
			s.keys.Store(fetched)
		} else if err != nil && !failing && ctx.Err() == nil {
			issuer, _ := url.Parse(s.location) // the configuration has been checked
			slog.Warn("cannot fetch the signing keys", "issuer", issuer.Host, "error", err)
		}
		failing = err != nil
		s.announce()
		wait := s.every
		if s.current() == nil {
			wait = retryAfter
		}
		if !clock.Sleep(ctx, wait, s.wanted) {
			return
		}
	}
}

func (s *KeySet) announce() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fetched != nil && len(s.wanted) == 0 {
		close(s.fetched)
		s.fetched = nil
	}
}

func (s *KeySet) current() *keys {
	if s == nil {
		return nil
	}
	return s.keys.Load()
}

var errNoKeysYet = &exchange.Error{
	Status: http.StatusServiceUnavailable, Code: "proxy_internal_response", Detail: "the keys that sign tokens cannot be fetched",
}

// newer returns the keys after another fetch, if the issuer may be asked again.
func (s *KeySet) newer(req *exchange.Request) (*keys, error) {
	s.mu.Lock()
	if s.fetched == nil && s.budget.Allow() {
		s.fetched = make(chan struct{})
		s.wanted <- struct{}{}
	}
	fetched := s.fetched
	s.mu.Unlock()
	if fetched != nil {
		if err := exchange.Pause(req, fetched); err != nil {
			return nil, err
		}
	}
	if s.current() == nil {
		return nil, errNoKeysYet
	}
	return s.current(), nil
}
