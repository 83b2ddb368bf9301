// Package node wires one weir process together, and starts, reloads and stops it.
package node

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirproxy/weir/internal/accesslog"
	"github.com/weirproxy/weir/internal/api"
	"github.com/weirproxy/weir/internal/certs"
	"github.com/weirproxy/weir/internal/config"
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
	if !hasWork(cfg) {
		slog.Warn("there are no routes, so every request gets 404")
	}
	n.ready.Store(true)
	return n, nil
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
	n.apiListeners.closeExcept(nil)
	if n.api != nil {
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

// APIAddress returns the address that the API is bound to.
func (n *Node) APIAddress() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.apiListeners.addresses()[0]
}
