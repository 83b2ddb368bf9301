package bus

import (
	"context"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/delivery"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/push"
	"github.com/weirproxy/weir/internal/upstream"
)

type attempt = delivery.Attempt[Copy]

// target returns the consumer that weir itself is for a group, or nil if it is none.
func (g *group) target(s *settings, cfg *config.Config) (delivery.Target[Copy], delivery.Crew) {
	singly, together := delivery.Crew{Workers: s.Concurrency, Batch: 1}, delivery.Crew{Workers: 1, Batch: client.MaxBatch}
	switch {
	case s.Push != nil:
		return newPusher(s.Delivery, cfg.Upstreams[s.Push.Upstream], g.bus.outlets), singly
	case s.Forward != "":
		return forwarder{g, s.Forward}, together
	case len(s.Refresh) > 0:
		return cacheDriver{s.Group, g.bus.outlets}, singly
	case s.DrivesCache():
		return cacheDriver{s.Group, g.bus.outlets}, together
	}
	return nil, delivery.Crew{}
}

// A pusher posts each message to an upstream.
type pusher struct {
	push.Sender
	path     config.Target
	upstream *config.Upstream
}

func newPusher(cfg config.Delivery, u *config.Upstream, outlets Outlets) *pusher {
	key, _ := cfg.Push.SigningKey() // checked with the configuration
	find := func() *upstream.Upstream { return outlets.Upstream(cfg.Push.Upstream) }
	return &pusher{push.Sender{Upstream: find, Key: key, Patience: cfg.Lease}, cfg.Push.Path, u}
}

func (p *pusher) Deliver(ctx context.Context, attempts []attempt) []delivery.Outcome {
	c := attempts[0].Item
	values := valuesOf(c)
	target, err := values.onePath(p.path)
	if err != nil {
		return []delivery.Outcome{{Verdict: delivery.Failed, Error: "push.path: " + err.Error()}}
	}
	req := &exchange.Request{Method: "POST", Target: target, Body: exchange.Whole(c.Shaped.Data), Header: make(exchange.Header, 0, len(c.Header)+8)}
	if key, hashes := p.upstream.Affinity(); hashes {
		req.Affinity = values.lenient(key)
	}
	for _, f := range c.ShapedHeader {
		if (!message.IsReserved(f) || f.Is(message.IdentityField)) && (p.upstream.Forward.Headers || f.IsAny("Content-Type", "Content-Encoding")) {
			req.Header = append(req.Header, f)
		}
	}
	if !req.Header.Has("Content-Type") {
		req.Header.Add("Content-Type", c.Shaped.ContentType())
	}
	if req.Header.Add("Weir-Topic", c.Topic); c.Key != "" {
		req.Header.Add(message.KeyField, c.Key)
	}
	return []delivery.Outcome{p.Send(ctx, req, c.ID, attempts[0].Number)}
}

// A forwarder publishes each message again, on another topic.
type forwarder struct {
	*group
	topic string
}

func (f forwarder) Deliver(_ context.Context, attempts []attempt) []delivery.Outcome {
	messages, now := make([]*message.Message, len(attempts)), clock.Now()
	for i, a := range attempts {
		c := a.Item
		// The id is the same each time, so a group with QoS 2 knows one that a crash has had forwarded twice.
		id := message.IDOf(dedupe.NewKey(dedupe.HashOf(f.name, c.ID), now, true))
		messages[i] = &message.Message{ID: id, Topic: f.topic, Key: c.Key, Header: c.ShapedHeader, Body: c.Shaped, Published: now, Due: now}
	}
	outcomes := make([]delivery.Outcome, len(attempts))
	for i, result := range f.bus.move(messages, forConsumers) {
		if result.Err != nil { // there is no room, which is no fault of the message's
			outcomes[i] = delivery.Outcome{Verdict: delivery.Untried, Wait: houseEvery}
		}
	}
	return outcomes
}
