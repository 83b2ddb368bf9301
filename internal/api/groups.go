package api

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/problem"
)

// envelope is about what a message takes in a reply, beside its body.
const envelope = 256

func pull(c *call) error {
	ask := client.Pull{Max: 1}
	wait, err := c.decodePull(&ask, &ask)
	if err != nil {
		return err
	}
	group := c.name()
	attempts, lease, err := c.bus.Pull(c.Client, group, ask.Max, wait)
	if err != nil {
		return err
	}
	c.unsent = func() { _, _ = c.bus.Settle(group, delivery.Receipts(attempts), unsent) }
	size := 0
	for _, attempt := range attempts {
		size += len(attempt.Item.Shaped.Data) + envelope
	}
	return c.sendJSON(http.StatusOK, func(b []byte) []byte {
		return appendLease(appendList(append(slices.Grow(b, size), `{"messages":`...), attempts, appendAttempt), lease)
	})
}

func appendAttempt(a delivery.Attempt[bus.Copy], b []byte) []byte {
	b = strconv.AppendInt(append(a.Item.AppendJSON(b, a.Item.ShapedHeader, a.Item.Shaped), `,"attempt":`...), int64(a.Number), 10)
	if a.Receipt != "" {
		b = message.AppendString(append(b, `,"receipt":`...), a.Receipt)
	}
	return append(b, '}')
}

func ack(b *bus.Bus, group string, r client.Receipts) (client.Settled, error) {
	if err := checkReceipts(r); err != nil {
		return client.Settled{}, err
	}
	return b.Settle(group, r.Receipts, delivery.Outcome{})
}

func nack(b *bus.Bus, group string, n client.Nack) (client.Settled, error) {
	outcome, err := outcomeOf(n)
	if err != nil {
		return client.Settled{}, err
	}
	return b.Settle(group, n.Receipts.Receipts, outcome)
}

func extend(b *bus.Bus, group string, e client.Extension) (client.Settled, error) {
	lease, err := leaseOf(e)
	if err != nil {
		return client.Settled{}, err
	}
	return b.Extend(group, e.Receipts.Receipts, lease)
}

func dead(c *call) error {
	query := c.query()
	limit, err := pageSize(query.Get("limit"), client.MaxBatch)
	if err != nil {
		return err
	}
	if c.grant != nil {
		if g, _ := c.bus.Group(c.name()); g.Transform != "" {
			return problem.New(http.StatusForbidden, "dead letters have what the group's transform keeps from its consumers, so the token may not list them")
		}
	}
	letters, cursor, err := c.bus.DeadLetters(c.name(), query.Get("cursor"), limit)
	if err != nil {
		return err
	}
	return c.sendJSON(http.StatusOK, func(b []byte) []byte {
		b = appendList(append(b, `{"messages":`...), letters, appendDeadLetter)
		if cursor != "" {
			b = message.AppendString(append(b, `,"cursor":`...), cursor)
		}
		return append(b, '}')
	})
}

func appendDeadLetter(m *message.Message, b []byte) []byte {
	b = strconv.AppendInt(append(m.AppendJSON(b, m.Header, m.Body), `,"attempts":`...), int64(m.Attempts), 10)
	b = message.AppendString(append(b, `,"error":`...), m.Error)
	return append(message.AppendTime(append(b, `,"died":`...), m.At), '}')
}
