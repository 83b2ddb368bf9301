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
)

type attempt = delivery.Attempt[Copy]

// target returns the consumer that weir itself is for a group, or nil if it is none.
func (g *group) target(s *config.Group, cfg *config.Config) (delivery.Target[Copy], delivery.Crew) {
	singly := delivery.Crew{Workers: s.Concurrency, Batch: 1}
	together := delivery.Crew{Workers: 1, Batch: client.MaxBatch}
	switch {
	case s.Push != nil:
		return pusher{push.NewSender(g.name, s.Delivery, cfg, g.bus.outlets)}, singly
	case s.Forward != "":
		return forwarder{g, s.Forward}, together
	case len(s.Refresh) > 0:
		return cacheDriver{s, g.bus.outlets}, singly
	case s.DrivesCache():
		return cacheDriver{s, g.bus.outlets}, together
	}
	return nil, delivery.Crew{}
}

// A pusher posts each message to an upstream.
type pusher struct{ *push.Sender }

func (p pusher) Deliver(ctx context.Context, attempts []attempt) []delivery.Outcome {
	c := attempts[0].Item
	header := make(exchange.Header, 0, len(c.ShapedHeader)+8)
	for _, f := range c.ShapedHeader {
		if !message.IsReserved(f) || f.Is(message.IdentityField) {
			header = append(header, f)
		}
	}
	if !header.Has("Content-Type") {
		header.Add("Content-Type", c.Shaped.ContentType())
	}
	header.Add("Weir-Topic", c.Topic)
	if c.Key != "" {
		header.Add(message.KeyField, c.Key)
	}
	outcome, _ := p.Send(ctx, push.Work{ID: c.ID, Attempt: attempts[0].Number, Values: c.values(), Header: header})
	return []delivery.Outcome{outcome}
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
