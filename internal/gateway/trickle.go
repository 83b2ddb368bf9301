package gateway

import (
	"net/http"
	"time"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

// leastGrace is how far a body may fall behind the least rate, unless a pause may be longer.
const leastGrace = time.Minute

// A hurriedBody ends a body that trickles. A pause has its own timeout, but a byte before each would hold a
// backend's worker for ever. Only the time spent waiting for the client counts.
type hurriedBody struct {
	exchange.Stream
	perByte       float64 // the nanoseconds that each byte earns
	behind, grace time.Duration
}

func hurry(req *exchange.Request, limits *config.Clients) {
	if req.Body.Stream != nil && limits.MinBodyRate > 0 {
		req.Body.Stream = &hurriedBody{
			Stream: req.Body.Stream, perByte: float64(time.Second) / float64(limits.MinBodyRate), grace: max(limits.BodyTimeout, leastGrace),
		}
	}
}

var errTrickle = exchange.Refuse(http.StatusRequestTimeout, "the request's body is arriving too slowly")

func (b *hurriedBody) Read(p []byte) (int, error) {
	start := clock.Now()
	n, err := b.Stream.Read(p)
	b.behind = max(b.behind+clock.Now().Sub(start)-time.Duration(float64(n)*b.perByte), 0)
	if err == nil && b.behind > b.grace {
		err = errTrickle
	}
	return n, err
}
