package node

import (
	"net/http"

	"github.com/weirproxy/weir/internal/certs"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/gateway"
)

// challengesFirst answers a CA's challenges before any route or guard can refuse them. Others under the
// same path go on, since an origin may order certificates of its own.
type challengesFirst struct {
	*gateway.Gateway
	certs *certs.Store
}

func (c challengesFirst) Handle(req *exchange.Request, resp *exchange.Response) {
	text, ok := c.certs.Answer(req.Target)
	if !ok {
		c.Gateway.Handle(req, resp)
		return
	}
	req.Observer = c
	resp.Status, resp.Body = http.StatusOK, exchange.Whole([]byte(text))
	resp.Header.Add("Content-Type", "text/plain")
}

// Observe does nothing: the order's result is logged.
func (challengesFirst) Observe(*exchange.Request, *exchange.Response) {}
