package node

import (
	"context"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/tracing"
	"github.com/weirproxy/weir/internal/upstream"
)

// outlets are what groups and queues deliver to. They start just before the gateway has its first
// configuration, so each call waits for that.
type outlets struct{ *Node }

func (o outlets) Upstream(name string) *upstream.Upstream {
	<-o.applied
	return o.gateway.Upstream(name)
}

func (o outlets) Tracer() *tracing.Tracer { return &o.tracer }

func (o outlets) Purge(purge client.Purge) (client.Purged, error) {
	<-o.applied
	return o.Node.Purge(purge)
}

func (o outlets) Refetch(ctx context.Context, path string) (outage bool, err error) {
	<-o.applied
	if outage, err = o.gateway.Refetch(ctx, path); err == nil && o.state.purges != nil {
		o.state.purges.TellRefill(path)
	}
	return outage, err
}

func (o outlets) Invalidate(req *exchange.Request, resp *exchange.Response) {
	o.gateway.Invalidate(req, resp)
}
