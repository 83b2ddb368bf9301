package main

import (
	"context"
)

// The arrangements differ from one node with its defaults in one thing each.
const (
	inMemory    = "no fsync"
	unconfirmed = "no confirms"
	unacked     = "no acks"
	syncedAcks  = "acks on disk"
	atOwner     = "three nodes, at the owner"
	forwarded   = "three nodes, through another"
	onRabbitMQ  = "on RabbitMQ"
)

func costRows() (rows []row) {
	for _, a := range []string{"", inMemory, unconfirmed, unacked, syncedAcks, atOwner, forwarded, onRabbitMQ} {
		rows = append(rows, loads(subject, traffic{Arrangement: a})...)
	}
	return rows
}

// QoS is that of the groups.
func (t traffic) QoS() int {
	switch t.Arrangement {
	case unacked:
		return 0
	case syncedAcks:
		return 2
	}
	return 1
}

// publishQuery follows the path of each publish.
func (t traffic) publishQuery() string {
	if t.Arrangement == unconfirmed {
		return "?qos=0"
	}
	return ""
}

// A costRound is messages a second: in batches, from one publisher, from many, and to one consumer who takes one at a time.
type costRound struct{ fill, drain, one, many, singly float64 }

// costs takes each arrangement through the same loads.
func costs(ctx context.Context, c contest) (string, error) {
	all, err := busTurns(ctx, c, func(ctx context.Context, b bus, share float64) (r costRound, err error) {
		b.Publishers, b.Connections, b.Workers = 0, 2, 0
		n := part(b.messages, share)
		fill, err := b.timedFill(ctx, n)
		if err != nil {
			return r, err
		}
		drain, err := b.timedDrain(ctx, n)
		r.fill, r.drain = fill.perSecond, drain.perSecond
		if err != nil {
			return r, err
		}
		b.Publishers = 256
		many, _, err := b.publishFor(ctx, part(c.busTime(), share))
		r.many = many.perSecond
		if err != nil {
			return r, err
		}
		b.Publishers, b.Connections, b.Workers = 1, 1, 1
		one, singly, err := b.publishFor(ctx, part(c.duration, share))
		r.one, r.singly = one.perSecond, singly.perSecond
		return r, err
	})
	if err != nil {
		return "", err
	}
	t := table{{"messages a second", "filling", "draining", "256 publishers", "1 publisher", "1 consumer, singly"}}
	for i, e := range c.entrants {
		cells := []string{e.String()}
		for _, of := range []func(costRound) float64{
			func(r costRound) float64 { return r.fill },
			func(r costRound) float64 { return r.drain },
			func(r costRound) float64 { return r.many },
			func(r costRound) float64 { return r.one },
			func(r costRound) float64 { return r.singly },
		} {
			cells = append(cells, thousands(medianOf(all[i], of)))
		}
		t.add(cells...)
	}
	return t.String(), nil
}
