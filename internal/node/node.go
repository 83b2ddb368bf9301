// Package node wires one weir process together, and starts, reloads and stops it.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/accesslog"
	"github.com/weirproxy/weir/internal/api"
	"github.com/weirproxy/weir/internal/certs"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/datadir"
	"github.com/weirproxy/weir/internal/gateway"
	"github.com/weirproxy/weir/internal/httpcache"
	"github.com/weirproxy/weir/internal/metrics"
	"github.com/weirproxy/weir/internal/tracing"
	"github.com/weirproxy/weir/internal/wire"
)

// warmWait is how long readiness waits for the first fetches of warm responses.
const warmWait = time.Second

// A Node is a running weir.
type Node struct {
	source  config.Source
	version string
	started time.Time

	state   state
	store   *httpcache.Store
	log     *accesslog.Log
	tracer  tracing.Tracer
	gateway *gateway.Gateway
	certs   *certs.Store
	clients *wire.Server
	api     *wire.Server

	ready         atomic.Bool
	tokens        atomic.Pointer[api.Tokens]
	applied       chan struct{} // closed once the first configuration is
	failedReloads atomic.Uint64

	mu                      sync.Mutex // one reload or shutdown at a time
	config                  *config.Config
	loaded                  time.Time
	listeners, apiListeners listeners
	stopping                bool
}

// Start starts a node, and returns when it is ready.
func Start(source config.Source, version string) (*Node, error) {
	cfg, err := source.Load()
	if err != nil {
		return nil, err
	}
	n := &Node{source: source, version: version, started: time.Now(), config: cfg, applied: make(chan struct{})}
	registry := metrics.NewRegistry()
	n.store, n.log = httpcache.NewStore(cfg.Cache), accesslog.New()
	n.gateway = gateway.New(n.store, registry, n.log, &n.tracer)
	n.certs = certs.New(filepath.Join(cfg.Data, "acme"))
	n.clients = wire.NewServer(challengesFirst{n.gateway, n.certs})
	n.clients.UseTLS(n.certs.Settings())
	calls := api.New(n, registry.Handler())
	if err := n.open(cfg, calls.Forwarded); err != nil {
		n.close()
		return nil, err
	}
	if err := saveWhereabouts(cfg, false); err != nil {
		n.close()
		return nil, fmt.Errorf("cannot write to the data folder: %w", err)
	}
	n.api = wire.NewServer(calls)
	n.api.SetLimits(api.Limits)
	n.register(registry)

	n.mu.Lock()
	warmed, err := n.apply(cfg)
	n.mu.Unlock()
	if err != nil {
		n.close()
		return nil, err
	}
	close(n.applied)
	select {
	case <-warmed:
	case <-time.After(warmWait):
	}
	n.state.awaitOwner()
	if len(cfg.Routes)+len(cfg.Groups)+len(cfg.Queues) == 0 {
		slog.Warn("there are no routes, so every request gets 404")
	}
	n.ready.Store(true)
	return n, nil
}

// apply does all that can fail before it changes anything.
func (n *Node) apply(cfg *config.Config) (warmed <-chan struct{}, err error) {
	if filepath.Clean(cfg.Data) != filepath.Clean(n.config.Data) {
		return nil, errors.New("data: changing the data folder needs a restart")
	}
	if len(n.config.Routes)+len(n.config.Groups)+len(n.config.Queues) > 0 && len(cfg.Routes)+len(cfg.Upstreams)+len(cfg.Groups)+len(cfg.Queues) == 0 {
		return nil, errors.New("the file has no routes or upstreams, as if it were only half saved; to serve nothing, restart")
	}
	if err := errors.Join(checkSameEngine(n.config.Bus, cfg.Bus), n.state.desk.Check(cfg)); err != nil {
		return nil, err
	}
	token := cmp.Or(cfg.API.Token, os.Getenv("WEIR_TOKEN"))
	if token == "" {
		if token, err = datadir.Dir(cfg.Data).EnsureToken(); err != nil {
			return nil, err
		}
	}
	next, listenErr := n.listeners.open("listen", cfg.Listen)
	nextAPI, apiErr := n.apiListeners.open("api.listen", []config.Listener{{Address: cfg.API.Listen}})
	if err = errors.Join(listenErr, apiErr); err == nil {
		err = n.openLog(cfg)
	}
	if err != nil {
		next.closeExcept(n.listeners)
		nextAPI.closeExcept(n.apiListeners)
		return nil, err
	}

	n.tokens.Store(new(api.NewTokens(token, cfg.API.Tokens)))
	n.tracer.Apply(cfg, n.version)
	n.clients.SetLimits(cfg.Clients)
	n.clients.SetTrustedProxies(cfg.TrustedProxies)
	n.certs.Apply(cfg.TLS)
	n.state.filters.Apply(cfg.Filters)
	n.state.desk.Apply(cfg) // first, so that a new group misses nothing from a new route
	stores, retire := n.state.stores.Apply(cfg.Stores)
	warmed = n.gateway.Apply(cfg, gateway.Surroundings{OwnHost: next.ownHost(), Filter: n.state.filters.Get, Stores: stores, Desk: n.state.desk})
	retire()
	n.listeners.handOver(next, n.clients.Start)
	n.apiListeners.handOver(nextAPI, n.api.Start)
	n.config, n.loaded = cfg, time.Now()
	return warmed, nil
}

func (n *Node) openLog(cfg *config.Config) error {
	out, err := accesslog.Open(cfg.AccessLog)
	if err != nil {
		return fmt.Errorf("access_log: %w", err)
	}
	n.log.Switch(out)
	return nil
}

// Reload reads the configuration again. If it is refused, the old one runs on. Either way the access
// log is reopened, so that a bad file does not stop its rotation.
func (n *Node) Reload() (client.Reloaded, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.stopping {
		return client.Reloaded{}, errors.New("the node is stopping")
	}
	cfg, err := n.source.Load()
	if err == nil {
		_, err = n.apply(cfg)
	}
	if err != nil {
		n.failedReloads.Add(1)
		slog.Error("reload refused; the old configuration still runs", "error", err.Error())
		if err := n.openLog(n.config); err != nil {
			slog.Error("cannot reopen the access log", "error", err)
		}
		return client.Reloaded{}, err
	}
	slog.Info("reloaded", "routes", len(cfg.Routes), "upstreams", len(cfg.Upstreams))
	return client.Reloaded{Routes: len(cfg.Routes), Upstreams: len(cfg.Upstreams)}, nil
}

// Shutdown stops accepting clients, and waits for the requests and deliveries under way until the drain timeout or
// the end of ctx. The API answers until then, with /readyz failing.
func (n *Node) Shutdown(ctx context.Context) {
	n.mu.Lock()
	n.stopping = true
	n.ready.Store(false)
	n.listeners.closeExcept(nil)
	ctx, cancel := context.WithTimeout(ctx, n.config.Clients.DrainTimeout)
	defer cancel()
	n.mu.Unlock()

	var deliveries sync.WaitGroup
	deliveries.Go(func() { n.state.desk.Quiesce(ctx) })
	if cut := n.clients.Drain(ctx); cut > 0 {
		slog.Warn("stopped waiting for open connections", "cut", cut)
	}
	deliveries.Wait()
	n.closeAPI()
	if whereaboutsOf(n.config.Bus) != (whereabouts{}) {
		_ = saveWhereabouts(n.config, isEmpty(n.state.desk.Report())) // or else the next engine's start asks
	}
	n.close()
}

func (n *Node) closeAPI() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if n.apiListeners.closeExcept(nil); n.api != nil {
		n.api.Drain(ctx)
	}
	n.api = nil
}

func (n *Node) close() {
	n.closeAPI()
	n.certs.Close()
	n.state.close()
	n.gateway.Close()
	n.store.Close()
	n.log.Close()
	n.tracer.Close()
}

// Ready reports whether the node should be sent traffic.
func (n *Node) Ready() bool { return n.ready.Load() }

// Tokens returns those that the API takes.
func (n *Node) Tokens() api.Tokens { return *n.tokens.Load() }

// ChangeUpstream resizes an upstream's pool or drains its servers.
func (n *Node) ChangeUpstream(name string, change client.UpstreamChange) (client.UpstreamStatus, error) {
	return n.gateway.ChangeUpstream(name, change)
}

// APIAddress returns the address that the API is bound to.
func (n *Node) APIAddress() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.apiListeners.addresses()[0]
}

// Status returns a snapshot.
func (n *Node) Status() client.Status {
	works := n.state.desk.Report()
	n.mu.Lock()
	defer n.mu.Unlock()
	status := n.gateway.Status()
	status.Version, status.Started, status.Loaded = n.version, n.started, n.loaded
	status.Listen, status.Connections = n.listeners.addresses(), n.clients.Connections()
	status.Switches, status.Stores, status.Filters = n.state.switches.List(), n.state.stores.Status(), n.state.filters.Status()
	status.Bus, status.Queues, status.Schedules = works.Bus, works.Queues, works.Schedules
	status.Cluster = n.state.clusterStatus()
	return status
}
