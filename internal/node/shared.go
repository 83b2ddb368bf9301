package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/control"
	"github.com/weirproxy/weir/internal/stream"
)

// A start never waits for a quorum. It waits only so long for what the other nodes have done meanwhile, and if it has
// heard of that, for one of them to run the bus.
const (
	catchUpWait = 1500 * time.Millisecond
	ownerWait   = 4 * time.Second
)

// share joins the nodes that the bus is shared with.
func (n *Node) share(cfg *config.Config) (err error) {
	s := &n.state
	var name string
	if cluster := cfg.Bus.Cluster; cluster != nil {
		if s.shared, err = stream.Join(filepath.Join(cfg.Data, "cluster"), cluster); err != nil {
			return fmt.Errorf("bus.cluster: %w", err)
		}
		name = cluster.Name
	} else {
		if s.shared, err = stream.Connect(cfg.Bus.NATS); err != nil {
			return fmt.Errorf("bus.nats: %w", err)
		}
		name = ownName(cfg, s.shared)
	}
	if s.purges, err = control.OpenPurges(s.shared, newRefiller(n)); err != nil {
		return err
	}
	n.store.Tell = s.purges.Tell
	if err := errors.Join(s.switches.Share(s.shared), s.filters.Share(s.shared)); err != nil {
		return err
	}
	if err := s.desk.Join(s.shared, name, n.version); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), catchUpWait)
	defer cancel()
	for _, feed := range s.feeds() {
		select {
		case <-feed.Began:
		case <-ctx.Done():
		}
	}
	return nil
}

func (s *state) awaitOwner() {
	for end := time.Now().Add(ownerWait); !s.desk.HasOwner() && s.clusterStatus().CaughtUp && time.Now().Before(end); {
		time.Sleep(20 * time.Millisecond)
	}
}

// ownName is for a node that the file gives none.
func ownName(cfg *config.Config, shared *stream.Engine) string {
	host, _ := os.Hostname() // without which the rest has to do
	if ip, port, err := net.SplitHostPort(cfg.API.Listen.Addr); err == nil && port != "0" {
		if parsed := net.ParseIP(ip); parsed != nil && !parsed.IsUnspecified() && ip != "127.0.0.1" {
			host = ip
		}
		return net.JoinHostPort(host, port)
	}
	return host + "-" + shared.Process()[:4]
}

func (s *state) feeds() []*stream.Feed {
	return []*stream.Feed{s.purges.Feed, s.switches.Feed, s.filters.Feed}
}

func (s *state) clusterStatus() *client.ClusterStatus {
	status := s.desk.Cluster()
	if status != nil {
		status.CaughtUp = !slices.ContainsFunc(s.feeds(), func(f *stream.Feed) bool { return !f.IsCurrent() })
	}
	return status
}
