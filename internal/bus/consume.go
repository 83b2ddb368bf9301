package bus

import (
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/problem"
)

// Pull leases up to limit messages, for the time that it returns. It returns as soon as it has any, and with none
// after the wait.
func (b *Bus) Pull(consumer exchange.Client, name string, limit int, wait time.Duration) ([]delivery.Attempt[Copy], time.Duration, error) {
	if b.duty.Taking.Err() != nil {
		return nil, 0, problem.ErrStopping
	}
	for end := clock.Now().Add(wait); ; {
		g, err := b.group(name)
		if err != nil {
			return nil, 0, err
		}
		s := g.settings.Load()
		if err := groupKind.CheckPull(name, s, s.Config.IsPulled()); err != nil {
			return nil, 0, err
		}
		g.fill(limit)
		if attempts := g.dispatcher.Pull(s.Lasts, consumer, limit, end.Sub(clock.Now())); attempts != nil || s == g.settings.Load() {
			return attempts, s.Config.Lease, nil
		}
	}
}

// Settle ends attempts. Receipts that are stale make it fail with 409, and the others take effect all the same.
func (b *Bus) Settle(name string, receipts []string, outcome delivery.Outcome) (client.Settled, error) {
	g, err := b.group(name)
	if err != nil {
		return client.Settled{}, err
	}
	stale, err := g.dispatcher.Settle(receipts, func(int) delivery.Outcome { return outcome })
	return delivery.Settled(receipts, stale, err)
}

// Extend makes leases last from now for this long, or with zero for the group's lease.
func (b *Bus) Extend(name string, receipts []string, lease time.Duration) (client.Settled, error) {
	g, err := b.group(name)
	if err != nil {
		return client.Settled{}, err
	}
	return delivery.Settled(receipts, g.dispatcher.Extend(receipts, lease), nil)
}
