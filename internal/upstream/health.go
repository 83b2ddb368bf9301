package upstream

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

// A verdict is what the active checks say of a server.
type verdict int32

const (
	passing verdict = iota // or there are none
	silent                 // it does not answer them, perhaps because it is busy
	unwell                 // it says so itself
)

// checks counts a server's latest results that contradict its verdict.
type checks struct {
	any      bool
	contrary int
}

func (s *server) checked() verdict { return verdict(s.verdict.Load()) }

// watchHealth starts the checks of a view's servers, in place of any earlier ones.
func (u *Upstream) watchHealth(v *view) {
	u.stopAsks()
	ctx, stop := context.WithCancel(context.Background())
	u.stopAsks = stop
	for _, m := range v.members {
		if v.config.Health.Path == "" {
			m.verdict.Store(int32(passing))
			continue
		}
		u.workers.Go(func() {
			for next := time.Now(); clock.Sleep(ctx, time.Until(next), nil); {
				next = time.Now().Add(v.config.Health.Every)
				result, cause := m.check(ctx, v.config)
				u.record(ctx, m.server, result, cause)
			}
		})
	}
}

// A checker is the client of a health check. It leaves when the checks are stopped.
type checker struct{ context.Context }

func (c checker) Gone() bool                { return c.Err() != nil }
func (checker) Inform(int, exchange.Header) {}

func (s *server) check(ctx context.Context, cfg *config.Upstream) (result verdict, cause string) {
	ctx, cancel := context.WithTimeout(ctx, 2*cfg.Health.Timeout) // which bounds the body
	defer cancel()
	req := &exchange.Request{
		Method: http.MethodGet, Target: string(cfg.Health.Path), Client: checker{ctx},
		Header: exchange.Header{{Name: "User-Agent", Value: "weir-health"}}, Body: exchange.Body{Length: exchange.Unknown},
	}
	resp, now := new(exchange.Response), time.Now()
	defer resp.Discard()
	if err := s.roundTrip(&call{ctx: ctx, config: cfg, req: req, resp: resp, now: now, due: now.Add(cfg.Health.Timeout)}); err != nil {
		return silent, err.Error()
	}
	if body := resp.Body.Stream; body != nil && resp.Body.Length != exchange.Unknown {
		body.Watch(req.Client)
		_, _ = io.CopyN(io.Discard, body, 64<<10) // only to keep the connection
	}
	if resp.Status >= http.StatusBadRequest {
		return unwell, describe(resp, nil)
	}
	return passing, ""
}

// record changes a server's verdict after enough results in a row, or after its first.
func (u *Upstream) record(ctx context.Context, s *server, result verdict, cause string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	needed := u.config.Health.Fails
	if result == passing {
		needed = u.config.Health.Passes
	} else if !s.checks.any {
		needed = 1
	}
	s.checks = checks{true, s.checks.contrary + 1}
	changes := (result == passing) != (s.checked() == passing)
	if changes && s.checks.contrary < needed {
		return
	}
	s.checks.contrary = 0
	s.verdict.Store(int32(result))
	if changes && result == passing {
		s.passive.Hurry()
		u.breaker.Hurry()
		u.logServer(s, "server up", "")
	} else if changes {
		u.logServer(s, "server down", cause)
	}
}
