package gateway

import (
	"time"

	"github.com/weirproxy/weir/internal/control"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/rewrite"
	"github.com/weirproxy/weir/internal/template"
)

// An origin is an upstream as one route uses it. It comes after the cache, so a hit pays for no rewrite.
type origin struct {
	name     string
	upstream exchange.Handler
	timeout  time.Duration
	affinity *template.Template
	target   *rewrite.Target
	fields   *rewrite.Fields
	bodiless bool
}

// aim lets the request choose its server, while it still has all of its fields.
func (o *origin) aim(req *exchange.Request) {
	req.Affinity = ""
	if o.affinity != nil && !o.affinity.Lacks(req) {
		req.Affinity = o.affinity.Expand(req)
	}
}

func (o *origin) Serve(req *exchange.Request, resp *exchange.Response) (err error) {
	if err := req.Haste.Err(); err != nil {
		return err
	}
	req.Timeout = o.timeout
	if o.target == nil && o.fields == nil && !o.bodiless {
		return o.upstream.Serve(req, resp)
	}
	out := req.Onward() // the cache, the fallback and the log go on with what the client sent
	if out.Target, err = o.target.For(req); err != nil {
		return err
	}
	out.Header = o.fields.Append(out.Header, req.Header, req)
	if o.bodiless && !out.Body.Empty() {
		out.Body = exchange.Body{}
		out.Header.Del("Content-Type", "Content-Encoding", "Expect", "Trailer")
	}
	return o.upstream.Serve(out, resp)
}

// A barrier stands in for the origin of a route that is switched to cache_only.
type barrier struct{ control.Switch }

func (b barrier) Serve(*exchange.Request, *exchange.Response) error { return refusalBy(b.Switch) }
