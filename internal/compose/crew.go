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
	due       time.Time
	dismissed atomic.Bool
	gathered  atomic.Int64 // bytes
}

// A result without a response is the deadline.
type result struct {
	index int
	resp  *exchange.Response
	err   error
}

func newCrew(parts int, timeout time.Duration, client exchange.Client) *crew {
	if outer, ok := client.(*crew); ok { // a page within a page must be done in time for that one
		timeout = min(timeout, time.Until(outer.due)*9/10)
	}
	results := make(chan result, parts+1)
	return &crew{results: results, due: time.Now().Add(timeout), deadline: time.AfterFunc(timeout, func() { results <- result{} })}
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

// A rationed body ends once a page's parts are too large together.
type rationed struct {
	exchange.Stream
	crew *crew
}

func (r rationed) Read(p []byte) (int, error) {
	n, err := r.Stream.Read(p)
	if r.crew.gathered.Add(int64(n)) > maxPage {
		return 0, errPageTooLarge
	}
	return n, err
}
