package client

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// pullWait is short because a consumer that stops lets its last pull end. If it hung up, what weir has just handed
// out would wait for its lease to run out.
const pullWait = 500 * time.Millisecond

// A source is a group or a queue, by its path. They differ only in what a pull gives.
type source struct {
	client *Client
	path   string
}

func post[Reply any](ctx context.Context, s source, verb string, body any) (Reply, error) {
	return callWithin[Reply](ctx, s.client, pullWait, http.MethodPost, s.path+verb, body)
}

// settle acks or nacks. It can be repeated, since a receipt takes effect once.
func (s source) settle(ctx context.Context, verb string, body any) error {
	_, err := write(ctx, true, func() (Settled, error) { return post[Settled](ctx, s, verb, body) })
	return err
}

// extend returns the receipts whose attempts are over, each with the reason. The others last on, unless it fails.
func (s source) extend(ctx context.Context, e JobExtension) (over map[string]error, err error) {
	reply, err := post[Extended](ctx, s, "/extend", e)
	over = map[string]error{}
	if refusal, ok := staleIn(err); ok {
		reply.Cancelled, err = refusal.Cancelled, nil
		for _, receipt := range refusal.Stale {
			over[receipt] = ErrLeaseLost
		}
	}
	for _, receipt := range reply.Cancelled {
		over[receipt] = ErrCancelled
	}
	return over, err
}

// staleIn finds a refusal that is only for some receipts.
func staleIn(err error) (*Error, bool) {
	refusal, ok := errors.AsType[*Error](err)
	return refusal, ok && len(refusal.Stale)+len(refusal.Cancelled) > 0
}
