package gateway

import (
	"errors"
	"net/http"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/exchange"
)

var errSafeMethod = exchange.MethodNotAllowed("POST, PUT, PATCH, DELETE")

// refusalToStore returns what a client is told of an error of the bus. Why there is no room is no business of theirs.
func refusalToStore(err error) error {
	refusal, ok := errors.AsType[*client.Error](err)
	switch {
	case !ok:
		return exchange.Refuse(http.StatusBadRequest, "%v", err)
	case refusal.Status == http.StatusServiceUnavailable:
		return &exchange.Error{
			Status: refusal.Status, Code: "destination_unavailable", Cause: err, Detail: "the request is not confirmed; try again, with the same Idempotency-Key",
		}
	}
	return exchange.Refuse(refusal.Status, "%s", refusal.Detail)
}

func answerJSON(resp *exchange.Response, status int, body []byte) {
	resp.Status, resp.Body = status, exchange.Whole(append(body, '\n'))
	resp.Header.Add("Content-Type", "application/json")
	resp.Header.Add("Cache-Control", "no-store")
}
