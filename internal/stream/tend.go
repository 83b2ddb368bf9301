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

const (
	tendEvery = 500 * time.Millisecond
	// A server is taken for dead after it has been away this long, if another has come in its place.
	deadAfter   = 15 * time.Second
	ballastSize = 4 << 20
)

// tend does what an operator of a cluster's servers would otherwise have to.
func (e *Engine) tend(system nats.Option) {
	away := map[string]time.Time{} // since when, by id
	for clock.Sleep(e.open, tendEvery, nil) {
		h, s := e.host, e.host.server.Load()
		if !s.JetStreamEnabled() || h.log.fatalError() != nil {
			h.broken.Store(s)
			if h.hasRoom(maxBatchBytes) {
				slog.Warn("this node's store has failed, and is restarted", "error", h.mend())
			}
			continue
		}
		if h.free() > 4*ballastSize {
			_ = e.LayBallast(ballastSize) // as the owner's bus does on its own node
		}
		info, err := s.Jsz(&server.JSzOptions{Account: server.DEFAULT_GLOBAL_ACCOUNT, Streams: true, Config: true})
		if err != nil || info.Meta == nil {
			continue
		}
		var streams []server.StreamDetail
		for _, account := range info.AccountDetails {
			streams = append(streams, account.Streams...)
		}
		if e.shared.outflanked.Load() {
			h.stepDown(e.open, streams, system)
		}
		if hasAll(s, streams) && len(streams) == e.countStreams() {
			e.shared.replicated.Extend(time.Now().Add(caughtUpFor))
		}
		if !s.JetStreamIsLeader() {
			clear(away)
			continue
		}
		err = within(e.open, sharedTimeout, func(ctx context.Context) error {
			size := max(e.shared.size, int(e.shared.largest.Load()))
			up, dead := census(info.Meta.Replicas, away)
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
func census(followers []*server.PeerInfo, away map[string]time.Time) (up int, dead *server.PeerInfo) {
	up = 1
	for _, peer := range followers {
		switch {
		case isHeard(peer.Offline, peer.Active):
			up++
			delete(away, peer.Peer)
		case away[peer.Peer].IsZero():
			away[peer.Peer] = time.Now()
		case time.Since(away[peer.Peer]) > deadAfter:
			dead = peer
		}
	}
	return up, dead
}

// evict has the cluster forget a dead server whose place another has taken. Its streams then go to that one.
func (h *host) evict(ctx context.Context, dead *server.PeerInfo, system nats.Option) error {
	slog.Warn("the cluster is complete without a dead node, and forgets it", "node", dead.Name)
	return h.order(ctx, system, server.JSApiRemoveServer, fmt.Appendf(nil, `{"peer_id":%q}`, dead.Peer))
}

// stepDown passes all that the server leads to one that it reaches. Otherwise the two ends of a cut link would go on
// deposing each other, until a third server happens to win.
func (h *host) stepDown(ctx context.Context, streams []server.StreamDetail, system nats.Option) {
	s := h.server.Load()
	for _, d := range streams {
		_ = s.JetStreamStepdownStream(server.DEFAULT_GLOBAL_ACCOUNT, d.Name) // the next round tries again
	}
	if s.JetStreamIsLeader() {
		_ = within(ctx, tendEvery, func(ctx context.Context) error { return h.order(ctx, system, server.JSApiLeaderStepDown, nil) })
	}
}

// order makes a request of the system account.
func (h *host) order(ctx context.Context, system nats.Option, subject string, request []byte) error {
	conn, err := nats.Connect("", nats.InProcessServer(h), system)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.RequestWithContext(ctx, subject, request)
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
