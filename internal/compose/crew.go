package compose

import (
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
)

// A crew fetches the parts that have to wait. It is their client, and leaves when the page is over. A
// fetch that others can use goes on.
type crew struct {
	results   chan result // never full
	deadline  *time.Timer
	dismissed atomic.Bool
}

// A result without a response is the deadline.
type result struct {
	index int
	resp  *exchange.Response
	err   error
}

func newCrew(parts int, timeout time.Duration) *crew {
	results := make(chan result, parts+1)
	return &crew{results: results, deadline: time.AfterFunc(timeout, func() { results <- result{} })}
}

func (c *crew) send(index int, p *part, req *exchange.Request) {
	req.Client, req.Inner = c, true
	go func() {
		r := result{index: index, resp: new(exchange.Response)}
		defer func() { c.results <- r }()
		defer exchange.Recover(&r.err)
		r.err = p.fetch(req, r.resp)
	}()
}

func (c *crew) dismiss() {
	c.deadline.Stop()
	c.dismissed.Store(true)
}

func (c *crew) Gone() bool                { return c.dismissed.Load() }
func (*crew) Inform(int, exchange.Header) {}
