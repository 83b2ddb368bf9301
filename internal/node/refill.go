package node

import (
	"context"

	"github.com/weirproxy/weir/internal/httpcache"
)

const maxRefills = 64

// A refiller is the cache as the other nodes' purges act on it.
type refiller struct {
	*httpcache.Store
	node  *Node
	slots chan struct{}
}

func newRefiller(n *Node) refiller { return refiller{n.store, n, make(chan struct{}, maxRefills)} }

// Refill may leave a path out. Its copy is stale by now, so the next request fetches it.
func (r refiller) Refill(path string) {
	if !r.node.Ready() {
		return
	}
	select {
	case r.slots <- struct{}{}:
		r.Background(func(ctx context.Context) {
			defer func() { <-r.slots }()
			_, _ = r.node.gateway.Refetch(ctx, path)
		})
	default:
	}
}
