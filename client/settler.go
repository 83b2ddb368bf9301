package client

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync"
)

const (
	// maxSettled bounds the receipts in one call, and the ended attempts that wait for the next.
	maxSettled = 4 * MaxBatch
	// maxSettling bounds the calls at once. Attempts that have failed in different ways need one each.
	maxSettling = 16
)

// A settler tells weir how attempts have ended. Those that end while it does so are told together next.
type settler struct {
	source source
	leases *leases
	log    *slog.Logger
}

func (s settler) run(ctx context.Context, ended <-chan *attempt) {
	for first := range ended {
		batch := []*attempt{first}
		for size := len(first.result); len(ended) > 0 && len(batch) < maxSettled && size < requestSize; {
			a := <-ended
			batch = append(batch, a)
			size += len(a.result)
		}
		s.settle(ctx, batch)
		s.leases.remove(batch)
	}
}

func (s settler) settle(ctx context.Context, batch []*attempt) {
	ack, nacks := JobAck{Results: map[string]json.RawMessage{}}, map[failure][]string{}
	for _, a := range batch {
		switch {
		case a.receipt == "":
		case a.failure != nil:
			nacks[*a.failure] = append(nacks[*a.failure], a.receipt)
		default:
			ack.Receipts.Receipts = append(ack.Receipts.Receipts, a.receipt)
			if a.result != nil {
				ack.Results[a.receipt] = a.result
			}
		}
	}
	if ack.Receipts.Receipts != nil {
		if err := s.source.settle(ctx, "/ack", ack); err != nil {
			s.log.Warn("weir has not taken some acks, so that work may be done again", "error", err)
		}
	}
	var calls sync.WaitGroup
	turns := make(chan struct{}, maxSettling)
	for f, receipts := range nacks {
		turns <- struct{}{}
		calls.Go(func() {
			defer func() { <-turns }()
			err := s.source.settle(ctx, "/nack", f.nack(receipts...))
			if _, stale := staleIn(err); err != nil && !stale { // an attempt that is over needs no nack
				s.log.Warn("weir has not taken some nacks, so their leases will run out", "error", err)
			}
		})
	}
	calls.Wait()
}
