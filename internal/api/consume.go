package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/message"
)

const (
	maxWait = 5 * time.Minute
)

func (a api) pull(c call) error {
	ask := client.Pull{Max: 1}
	if err := c.decode(&ask); err != nil && !errors.Is(err, errNoBody) {
		return err
	}
	if ask.Max < 1 || ask.Max > client.MaxBatch {
		return fmt.Errorf("max: must be from 1 to %d", client.MaxBatch)
	}
	wait, err := config.ParseDelay(ask.Wait)
	if err != nil {
		return fmt.Errorf("wait: %w", err)
	}
	if wait > maxWait {
		return fmt.Errorf("wait: must be at most %s", config.Lifetime(maxWait))
	}
	c.allowFor(wait)
	attempts, err := a.bus.Pull(c.Context(), c.name(), ask.Max, wait)
	if err != nil {
		return err
	}
	err = c.send(http.StatusOK, "application/json", func(b []byte) []byte {
		return append(appendList(append(b, `{"messages":`...), attempts, appendAttempt), "}\n"...)
	})
	if err != nil { // they cannot have arrived, so they need not wait out their leases
		_, _ = a.bus.Settle(c.name(), delivery.Receipts(attempts), delivery.Outcome{Verdict: delivery.Untried})
	}
	return nil
}

func appendAttempt(a delivery.Attempt[bus.Copy], b []byte) []byte {
	b = strconv.AppendInt(append(a.Item.AppendJSON(b, a.Item.ShapedHeader, a.Item.Shaped), `,"attempt":`...), int64(a.Number), 10)
	if a.Receipt != "" {
		b = message.AppendString(append(b, `,"receipt":`...), a.Receipt)
	}
	return append(b, '}')
}

func checkReceipts(r client.Receipts) error {
	if r.Receipts == nil || len(r.Receipts) > maxReceipts {
		return fmt.Errorf("receipts: list up to %d", maxReceipts)
	}
	return nil
}

const maxReceipts = 100_000

func (a api) ack(group string, r client.Receipts) (client.Settled, error) {
	if err := checkReceipts(r); err != nil {
		return client.Settled{}, err
	}
	return a.bus.Settle(group, r.Receipts, delivery.Outcome{Verdict: delivery.Done})
}

func (a api) nack(group string, n client.Nack) (_ client.Settled, err error) {
	outcome := delivery.Outcome{Verdict: delivery.Again, Error: cmp.Or(n.Error, "the consumer gave it back, and named no error")}
	if outcome.Wait, err = config.ParseDelay(n.Delay); err != nil {
		return client.Settled{}, fmt.Errorf("delay: %w", err)
	}
	if n.Requeue != nil && !*n.Requeue {
		outcome.Verdict = delivery.Failed
	} else if n.Delay != "" {
		outcome.Verdict = delivery.Requeued
	}
	if err := checkReceipts(n.Receipts); err != nil {
		return client.Settled{}, err
	}
	return a.bus.Settle(group, n.Receipts.Receipts, outcome)
}

func (a api) extend(group string, e client.Extension) (client.Settled, error) {
	lease, err := config.ParseDelay(e.Lease)
	if err != nil {
		return client.Settled{}, fmt.Errorf("lease: %w", err)
	}
	if err := checkReceipts(e.Receipts); err != nil {
		return client.Settled{}, err
	}
	return a.bus.Extend(group, e.Receipts.Receipts, lease)
}

func (a api) dead(c call) error {
	query := c.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(client.MaxBatch)))
	if err != nil || limit < 1 || limit > client.MaxBatch {
		return fmt.Errorf("limit: must be from 1 to %d", client.MaxBatch)
	}
	letters, cursor, err := a.bus.DeadLetters(c.name(), query.Get("cursor"), limit)
	if err != nil {
		return err
	}
	return c.sendJSON(http.StatusOK, func(b []byte) []byte {
		if b = appendList(append(b, `{"messages":`...), letters, appendDeadLetter); cursor != "" {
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

// takeDead serves a call that may take as long as there are dead letters.
func takeDead(take func(context.Context, string, client.Selection) (client.Selected, error)) handler {
	return func(c call) error {
		var which client.Selection
		if err := c.decode(&which); err != nil {
			return err
		}
		c.allowFor(24 * time.Hour)
		return c.reply(take(c.Context(), c.name(), which))
	}
}
