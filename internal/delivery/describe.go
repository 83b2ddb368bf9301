package delivery

import (
	"net/http"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/problem"
)

// Describe returns the counts as the API has them.
func (c Counts) Describe() (inFlight int, totals client.GroupTotals) {
	return c.InFlight, client.GroupTotals{Delivered: c.Delivered, Acked: c.Finished, Retried: c.Retried, Dead: c.Failed}
}

// Settled returns the API's answer to a call with receipts.
func Settled(receipts, stale []string, unstored error) (client.Settled, error) {
	if unstored != nil {
		return client.Settled{}, problem.New(http.StatusServiceUnavailable,
			"the acks have taken effect, but are not yet stored and may not survive a crash: %v", unstored)
	}
	if len(stale) > 0 {
		refusal := problem.Conflict(
			"%d of %d receipts are stale: the lease has run out or was settled, or weir has restarted; any others have taken effect", len(stale), len(receipts))
		refusal.Stale = stale
		return client.Settled{}, refusal
	}
	return client.Settled{Count: len(receipts)}, nil
}
