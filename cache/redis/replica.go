package redis

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"
)

const checkEvery = time.Second

// A replica takes a Sentinel group's reads while it is fit. It has a client of its own, since a rueidis
// client for both roles does not work at all without a replica.
type replica struct {
	link    *link
	fit     atomic.Bool
	watcher sync.WaitGroup
}

func newReplica(life context.Context, options rueidis.ClientOption) *replica {
	options.ReplicaOnly = true
	r := &replica{link: newLink(options)}
	r.watcher.Go(func() {
		for life.Err() == nil {
			r.fit.Store(r.follows(life))
			select {
			case <-time.After(checkEvery):
			case <-life.Done():
			}
		}
	})
	return r
}

// follows reports whether the replica answers and is in touch with its master.
func (r *replica) follows(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, checkEvery)
	defer cancel()
	results, err := r.link.do(ctx, func(c rueidis.Client) rueidis.Commands { return rueidis.Commands{c.B().Role().Build()} })
	if err != nil {
		return false
	}
	role, _ := results[0].AsStrSlice() // slave, host, port, state, offset; or nothing
	return len(role) > 3 && role[3] == "connected"
}

// get leaves half of the time for the master, should the replica prove unfit.
func (r *replica) get(ctx context.Context, keys []string) (values [][]byte, ok bool) {
	if r == nil || !r.fit.Load() {
		return nil, false
	}
	limit := silence
	if deadline, ok := ctx.Deadline(); ok {
		limit = time.Until(deadline) / 2
	}
	half, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	values, err := get(half, r.link, keys)
	if err != nil && ctx.Err() == nil {
		r.fit.Store(false)
	}
	return values, err == nil
}

func (r *replica) close() {
	if r != nil {
		r.watcher.Wait()
		r.link.close()
	}
}
