package soak

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/weirproxy/weir/client"
)

func (s *soak) operations() []activity {
	perCycle := 1 / s.cycle.Seconds()
	return []activity{
		{name: "faults", rate: perCycle, serial: true, do: s.strike},
		{name: "reloads", rate: 12 * perCycle, serial: true, do: s.reload},
		{name: "switches", rate: 12 * perCycle, serial: true, do: s.flip},
		{name: "purges", rate: 5, do: s.purge},
		{name: "status and metrics", rate: 0.5, do: s.poll},
	}
}

// strike has the faults in the second half of a cycle, for a third of it.
func (s *soak) strike(ctx context.Context, _ int) error {
	pause(ctx, s.cycle/2)
	return s.origin.suffer(ctx, s.cycle/15)
}

// reload applies the file's next generation, in turn by the API and by a signal that also rotates the access log.
func (s *soak) reload(ctx context.Context, n int) error {
	w := s.weir
	old := fmt.Sprint("passing-", w.Generation)
	w.Generation++
	err := w.configure()
	if n%2 == 0 {
		_, refused := w.api.Reload(ctx)
		err = errors.Join(err, refused)
	} else {
		err = errors.Join(err, os.Remove(w.path("access.log")), w.process.Signal(syscall.SIGHUP))
	}
	if err != nil {
		return err
	}
	err = await(func() error {
		g, err := w.api.Group(ctx, old)
		return errors.Join(err, equal("being detached", g.Detached != "", true))
	})
	_, deleting := w.api.DeleteGroup(ctx, old)
	return errors.Join(err, deleting)
}

func (s *soak) flip(ctx context.Context, n int) error {
	to := []client.Switch{{Mode: client.Normal, TTL: "1m"}, {Mode: client.CacheOnly}, {Mode: client.Fallback, For: "1h"}, {Mode: client.Off}}[n%4]
	if _, err := s.weir.api.Switch(ctx, "switched", to); err != nil {
		return err
	}
	_, err := s.clients.get(ctx, n, "/switched/%d", n)
	if to.Mode == client.Normal {
		return err
	}
	return equal("a new URL's being unavailable", errors.Is(err, errUnavailable), true)
}

// purge drops a copy in one of each way, beside names that never come again, and sees that it is gone.
func (s *soak) purge(ctx context.Context, n int) error {
	path, once := fmt.Sprint("/purged/", n%7), fmt.Sprint("/cold/", n)
	p := []client.Purge{
		{URLs: []string{path, once}},
		{Tags: []string{fmt.Sprint("purged:", n%7), fmt.Sprint("cold:", n)}},
		{Prefixes: []string{"/purged/", once + "0"}},
		{Routes: []string{"purged"}},
		{URLs: []string{path}, Routes: []string{"stale"}, Soft: true},
	}[n%5]
	began := time.Now()
	if _, err := s.weir.api.Purge(ctx, p); err != nil {
		return err
	}
	r, err := s.clients.get(ctx, n, "%s", path)
	if err != nil || p.Soft {
		return err
	}
	made, err := time.Parse(time.RFC3339Nano, r.header.Get("X-Made"))
	return errors.Join(err, equal("being older than the purge", made.Before(began), false))
}

func (s *soak) poll(ctx context.Context, _ int) error {
	_, status := s.weir.api.Status(ctx)
	_, metrics := s.weir.read("/metrics")
	return errors.Join(status, metrics)
}
