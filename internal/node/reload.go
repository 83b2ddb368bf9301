package node

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/accesslog"
	"github.com/weirproxy/weir/internal/api"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/datadir"
	"github.com/weirproxy/weir/internal/gateway"
)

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

// apply does all that can fail before it changes anything.
func (n *Node) apply(cfg *config.Config) (warmed <-chan struct{}, err error) {
	if filepath.Clean(cfg.Data) != filepath.Clean(n.config.Data) {
		return nil, errors.New("data: changing the data folder needs a restart")
	}
	if hasWork(n.config) && !hasWork(cfg) && len(cfg.Upstreams) == 0 {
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

func hasWork(cfg *config.Config) bool { return len(cfg.Routes)+len(cfg.Groups)+len(cfg.Queues) > 0 }

func (n *Node) openLog(cfg *config.Config) error {
	out, err := accesslog.Open(cfg.AccessLog)
	if err != nil {
		return fmt.Errorf("access_log: %w", err)
	}
	n.log.Switch(out)
	return nil
}

// checkSameEngine refuses a reload that would move the bus. New certificates are no reason to refuse the rest.
func checkSameEngine(running, next config.Bus) error {
	for key, both := range map[string][2]any{
		"cluster": {running.Cluster, next.Cluster}, "nats": {running.NATS, next.NATS}, "rabbitmq": {running.RabbitMQ, next.RabbitMQ},
	} {
		if reflect.DeepEqual(both[0], both[1]) {
			continue
		}
		if config.Outline(both[0]) != config.Outline(both[1]) {
			return fmt.Errorf("bus.%s: changing it needs a restart", key)
		}
		slog.Warn("the files that bus." + key + " names have changed, and are used from the next restart")
	}
	return nil
}
