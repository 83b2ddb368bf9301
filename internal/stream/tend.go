package stream

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/weirproxy/weir/internal/clock"
)

const tendEvery = 500 * time.Millisecond

// tend does what an operator of a cluster's servers would otherwise have to.
func (e *Engine) tend(size int, system nats.Option) {
	for clock.Sleep(e.open, tendEvery, nil) {
		h, s := e.host, e.host.server.Load()
		if !s.JetStreamEnabled() || h.log.fatalError() != nil {
			e.shared.replicated.Store(false)
			if h.broken.Store(s); h.hasRoom(maxBatchBytes) {
				slog.Warn("this node's store has failed, and is restarted", "error", h.mend())
			}
			continue
		}
		info, err := s.Jsz(&server.JSzOptions{Account: server.DEFAULT_GLOBAL_ACCOUNT, Streams: true, Config: true})
		if err != nil || info.Meta == nil {
			continue
		}
		var streams []server.StreamDetail
		for _, account := range info.AccountDetails {
			streams = append(streams, account.Streams...)
		}
		e.shared.replicated.Store(hasAll(s, streams) && len(streams) == e.countStreams())
		if !s.JetStreamIsLeader() {
			continue
		}
		err = within(e.open, sharedTimeout, func(ctx context.Context) error {
			up, dead := census(info.Meta.Replicas)
			if up >= size && dead != nil {
				return h.evict(ctx, dead, system)
			}
			return e.replicate(ctx, streams, min(up, size))
		})
		if err != nil {
			slog.Debug("cannot tend the cluster", "error", err)
		}
	}
}

// hasAll reports whether a server is up to date in the streams that it has.
func hasAll(s *server.Server, streams []server.StreamDetail) bool {
	return len(streams) > 0 && s.JetStreamIsCurrent() && !slices.ContainsFunc(streams, func(d server.StreamDetail) bool {
		return !s.JetStreamIsStreamCurrent(server.DEFAULT_GLOBAL_ACCOUNT, d.Name)
	})
}

// countStreams asks the cluster's leader, since a server that is new may not yet have been given them all.
func (e *Engine) countStreams() (n int) {
	_ = within(e.open, tendEvery, func(ctx context.Context) error { // without whom there are none to be up to date in
		for range e.js.StreamNames(ctx).Name() {
			n++
		}
		return nil
	})
	return n
}

// census counts the servers that are up, with the leader whose followers these are, and finds one that is dead.
func census(followers []*server.PeerInfo) (up int, dead *server.PeerInfo) {
	up = 1
	for _, peer := range followers {
		if peer.Current && !peer.Offline {
			up++
		} else if peer.Offline || peer.Active > gatherFor {
			dead = peer
		}
	}
	return up, dead
}

// evict has the cluster forget a dead server whose place another has taken. Its streams then go to that one.
func (h *host) evict(ctx context.Context, dead *server.PeerInfo, system nats.Option) error {
	conn, err := nats.Connect("", nats.InProcessServer(h), system)
	if err != nil {
		return err
	}
	defer conn.Close()
	slog.Warn("the cluster is complete without a dead node, and forgets it", "node", dead.Name)
	_, err = conn.RequestWithContext(ctx, server.JSApiRemoveServer, fmt.Appendf(nil, `{"peer_id":%q}`, dead.Peer))
	return err
}

// replicate gives more replicas to the streams that were made on fewer nodes.
func (e *Engine) replicate(ctx context.Context, streams []server.StreamDetail, replicas int) error {
	for _, d := range streams {
		if d.Config == nil || d.Config.Replicas >= replicas {
			continue
		}
		stream, err := e.js.Stream(ctx, d.Name)
		if err != nil {
			return err
		}
		config := stream.CachedInfo().Config
		config.Replicas = replicas
		if _, err := e.js.UpdateStream(ctx, config); err != nil {
			return err
		}
	}
	return nil
}
