package stream

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
)

const (
	// A cluster's first streams wait this long for all nodes, before they make do with a majority.
	gatherFor = 10 * time.Second
	tendEvery = 2 * time.Second
	// A link that is silent for three pings is made anew, which is quicker than TCP's backoff after a partition.
	pingEvery = time.Second
)

// Join starts an engine on the files in dir, as one of a cluster's. It does not wait for the others. Close it when done.
func Join(dir string, cfg *config.Cluster) (*Engine, error) {
	secured, err := cfg.Secured()
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(cfg.Listen.Addr) // checked when it was configured
	number, _ := strconv.Atoi(port)
	// Routes send their password as it is, so it is not the secret, which may serve elsewhere too.
	mac := hmac.New(sha256.New, []byte(cfg.Secret))
	mac.Write([]byte("weir cluster"))
	routePassword, password := hex.EncodeToString(mac.Sum(nil)), rand.Text()

	e, err := embed(dir, func(o *server.Options) {
		system := server.NewAccount(server.DEFAULT_SYSTEM_ACCOUNT)
		o.ServerName, o.Accounts, o.SystemAccount, o.MaxPending = cfg.Name, []*server.Account{system}, system.Name, 256<<20
		// A server of a cluster has to listen for clients. Only this process knows their password.
		o.Host, o.Port = "127.0.0.1", server.RANDOM_PORT
		o.Users = []*server.User{{Username: "weir", Password: password}, {Username: "system", Password: password, Account: system}}
		o.Cluster = server.ClusterOpts{
			Name: "weir", Host: cmp.Or(host, "0.0.0.0"), Port: number, Username: "weir", Password: routePassword, TLSConfig: secured, NoAdvertise: true,
			PoolSize: 1, PingInterval: pingEvery, MaxPingsOut: 2, WriteDeadline: 3 * pingEvery,
		}
		for _, peer := range cfg.Peers {
			o.Routes = append(o.Routes, &url.URL{Scheme: "nats-route", User: url.UserPassword("weir", routePassword), Host: peer.Addr})
		}
	}, nats.UserInfo("weir", password), nats.ReconnectBufSize(-1))
	if err != nil {
		return nil, err
	}
	s, size := e.share("weir"), cfg.Size()
	var firstAsked time.Time
	asked := sync.OnceFunc(func() { firstAsked = time.Now() })
	s.replicas = func() (wanted, fewest int) {
		if asked(); time.Since(firstAsked) < gatherFor {
			return size, size
		}
		return size, size/2 + 1
	}
	s.upkeep.Go(func() { e.tend(size, nats.UserInfo("system", password)) })
	return e, nil
}

// tend does what an operator of the servers would otherwise have to.
func (e *Engine) tend(size int, system nats.Option) {
	for clock.Sleep(e.open, tendEvery, nil) {
		h, s := e.host, e.host.server.Load()
		if !s.JetStreamEnabled() || h.log.fatalError() != nil {
			if h.broken.Store(s); h.hasRoom(0) {
				slog.Warn("restarting this node's store", "error", h.mend())
			}
			continue
		}
		if !s.JetStreamIsLeader() {
			continue
		}
		err := within(e.open, insistFor, func(ctx context.Context) error {
			up, down, err := peersOf(s)
			switch {
			case err != nil || len(up) <= size/2:
				return err
			case len(up) >= size && len(down) > 0:
				return h.evict(ctx, down[0], system)
			}
			return e.replicate(ctx, min(len(up), size))
		})
		if err != nil {
			slog.Debug("cannot tend the cluster", "error", err)
		}
	}
}

// peersOf returns the servers that the cluster's leader knows of.
func peersOf(leader *server.Server) (up, down []*server.PeerInfo, err error) {
	info, err := leader.Jsz(nil)
	if err != nil || info.Meta == nil {
		return nil, nil, err
	}
	up = []*server.PeerInfo{{Name: leader.Name()}}
	for _, peer := range info.Meta.Replicas {
		if peer.Current && !peer.Offline {
			up = append(up, peer)
		} else if peer.Offline || peer.Active > gatherFor {
			down = append(down, peer)
		}
	}
	return up, down, nil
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
func (e *Engine) replicate(ctx context.Context, replicas int) error {
	var lacking []jetstream.StreamConfig
	all := e.js.ListStreams(ctx)
	for info := range all.Info() {
		if info.Config.Replicas < replicas {
			lacking = append(lacking, info.Config)
		}
	}
	for _, config := range lacking {
		config.Replicas = replicas
		if _, err := e.js.UpdateStream(ctx, config); err != nil {
			return err
		}
		slog.Info("a stream gets more replicas", "stream", config.Name, "replicas", replicas)
	}
	return all.Err()
}
