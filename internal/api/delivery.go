package api

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/delivery"
)

// These read what the calls of groups and of queues have in common.

const maxReceipts = 100_000

// unsent is the outcome of attempts whose reply cannot have arrived, so they need not wait out their leases.
var unsent = delivery.Outcome{Verdict: delivery.Untried}

func duration(member string, text client.Duration, longest time.Duration) (time.Duration, error) {
	d, err := config.ParseDelay(string(text))
	if err != nil {
		return 0, fmt.Errorf("%s: %w", member, err)
	}
	if d > longest {
		return 0, fmt.Errorf("%s: must be at most %s", member, config.Lifetime(longest))
	}
	return d, nil
}

func pageSize(text string, usual int) (int, error) {
	limit, err := strconv.Atoi(cmp.Or(text, strconv.Itoa(usual)))
	if err != nil || limit < 1 || limit > client.MaxBatch {
		return 0, fmt.Errorf("limit: must be from 1 to %d", client.MaxBatch)
	}
	return limit, nil
}

// decodePull reads a body, which may be missing, that is or holds a pull.
func (c *call) decodePull(body any, pull *client.Pull) (wait time.Duration, err error) {
	if err := c.decode(body); err != nil && !errors.Is(err, errNoBody) {
		return 0, err
	}
	if pull.Max < 1 || pull.Max > client.MaxBatch {
		return 0, fmt.Errorf("max: must be from 1 to %d", client.MaxBatch)
	}
	return duration("wait", pull.Wait, config.MaxWait)
}

// appendLease ends the reply to a pull.
func appendLease(b []byte, lease time.Duration) []byte {
	return append(strconv.AppendFloat(append(b, `,"lease":`...), lease.Seconds(), 'f', -1, 64), '}')
}

func checkReceipts(r client.Receipts) error {
	switch {
	case r.Receipts == nil:
		return errors.New("receipts: is missing; list those that a pull has given")
	case len(r.Receipts) > maxReceipts:
		return fmt.Errorf("receipts: list at most %d", maxReceipts)
	}
	return nil
}

func outcomeOf(n client.Nack) (delivery.Outcome, error) {
	delay, err := duration("delay", n.Delay, config.MaxDelay)
	outcome := delivery.Outcome{Verdict: delivery.Again, Wait: delay, Error: cmp.Or(n.Error, "the consumer gave it back, and named no error")}
	switch {
	case n.Untried:
		outcome = unsent
	case n.Requeue != nil && !*n.Requeue:
		outcome.Verdict = delivery.Failed
	case n.Delay != "":
		outcome.Verdict = delivery.Requeued
	}
	return outcome, cmp.Or(err, checkReceipts(n.Receipts))
}

func leaseOf(e client.Extension) (time.Duration, error) {
	lease, err := duration("lease", e.Lease, config.MaxDelay)
	return lease, cmp.Or(err, checkReceipts(e.Receipts))
}
