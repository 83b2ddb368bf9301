package delivery

import (
	"fmt"
	"net/http"

	"github.com/weirproxy/weir/client"
)

// Describe returns the counts as the API has them.
func (c Counts) Describe() (inFlight int, totals client.GroupTotals) {
	return c.InFlight, client.GroupTotals{Delivered: c.Delivered, Acked: c.Finished, Retried: c.Retried, Dead: c.Failed}
}

// Settled returns the API's answer to a call with receipts.
func Settled(receipts, stale []string, unstored error) (client.Settled, error) {
	switch {
	case unstored != nil:
		return client.Settled{}, &client.Error{
			Status: http.StatusServiceUnavailable, Detail: "the acks have taken effect, but are not yet stored and may not survive a crash: " + unstored.Error(),
		}
	case len(stale) > 0:
		return client.Settled{}, &client.Error{Status: http.StatusConflict, Stale: stale, Detail: fmt.Sprintf(
			"%d of %d receipts are stale: the lease has run out or was settled, or weir has restarted; any others have taken effect", len(stale), len(receipts))}
	}
	return client.Settled{Count: len(receipts)}, nil
}
