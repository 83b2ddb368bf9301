package bus

import (
	"fmt"
	"net/http"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/exchange"
)

// pulled returns a group whose consumers pull.
func (b *Bus) pulled(name string) (*group, *settings, error) {
	g, err := b.group(name)
	if err != nil {
		return nil, nil, err
	}
	s := g.settings.Load()
	switch {
	case s.detached != "":
		return nil, nil, &client.Error{Status: http.StatusConflict, Detail: fmt.Sprintf("group %s is detached: %s", name, s.detached)}
	case !s.IsPulled():
		return nil, nil, &client.Error{Status: http.StatusConflict, Detail: "weir itself delivers the messages of group " + name + ", so they cannot be pulled"}
	}
	return g, s, nil
}

// Pull leases up to limit messages. It returns as soon as it has any, and with none after the wait.
func (b *Bus) Pull(consumer exchange.Client, name string, limit int, wait time.Duration) ([]delivery.Attempt[Copy], error) {
	if b.taking.Err() != nil {
		return nil, unavailable(errStopping)
	}
	for end := clock.Now().Add(wait); ; {
		g, s, err := b.pulled(name)
		if err != nil {
			return nil, err
		}
		g.fill(limit)
		attempts := g.dispatcher.Pull(s.lasts, consumer, limit, min(end.Sub(clock.Now()), lookEvery))
		if attempts != nil || !clock.Now().Before(end) || g.taking.Err() != nil || consumer.Gone() {
			return attempts, nil
		}
	}
}

// lookEvery is how soon a pull ends whose consumer has left.
const lookEvery = time.Second

// Settle ends attempts. Receipts that are stale make it fail with 409, and the others take effect all the same.
func (b *Bus) Settle(name string, receipts []string, outcome delivery.Outcome) (client.Settled, error) {
	g, err := b.group(name)
	if err != nil {
		return client.Settled{}, err
	}
	stale, err := g.dispatcher.Settle(receipts, func(int) delivery.Outcome { return outcome })
	if err != nil {
		return client.Settled{}, unavailable(fmt.Errorf("the acks have taken effect, but could not be stored and may not survive a crash: %w", err))
	}
	return settled(receipts, stale)
}

// Extend makes leases last from now for this long, or with zero for the group's lease.
func (b *Bus) Extend(name string, receipts []string, lease time.Duration) (client.Settled, error) {
	g, err := b.group(name)
	if err != nil {
		return client.Settled{}, err
	}
	return settled(receipts, g.dispatcher.Extend(receipts, lease))
}

func settled(receipts, stale []string) (client.Settled, error) {
	if len(stale) == 0 {
		return client.Settled{Count: len(receipts)}, nil
	}
	return client.Settled{}, &client.Error{Status: http.StatusConflict, Stale: stale, Detail: fmt.Sprintf(
		"%d of %d receipts are stale: the lease has run out or was settled, or weir has restarted; any others have taken effect", len(stale), len(receipts))}
}
