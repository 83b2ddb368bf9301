package node

import (
	"log/slog"
	"net/http"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/api"
	"github.com/weirproxy/weir/internal/backup"
	"github.com/weirproxy/weir/internal/control"
	"github.com/weirproxy/weir/internal/desk"
	"github.com/weirproxy/weir/internal/problem"
)

// These are what the API asks of its node.

// Ready reports whether the node should be sent traffic.
func (n *Node) Ready() bool { return n.ready.Load() }

// Tokens returns those that the API takes.
func (n *Node) Tokens() api.Tokens { return *n.tokens.Load() }

// Status returns a snapshot.
func (n *Node) Status() client.Status {
	works := n.state.desk.Report()
	n.mu.Lock()
	defer n.mu.Unlock()
	status := n.gateway.Status()
	status.Version = n.version
	status.Started = n.started
	status.Loaded = n.loaded
	status.Listen, status.Connections = n.listeners.addresses(), n.clients.Connections()
	status.Switches = n.state.switches.List()
	status.Stores = n.state.stores.Status()
	status.Filters = n.state.filters.Status()
	status.Bus = works.Bus
	status.Queues = works.Queues
	status.Schedules = works.Schedules
	status.Cluster = n.state.clusterStatus()
	return status
}

// ChangeUpstream resizes an upstream's pool or drains its servers.
func (n *Node) ChangeUpstream(name string, change client.UpstreamChange) (client.UpstreamStatus, error) {
	return n.gateway.ChangeUpstream(name, change)
}

// Desk returns the way to the bus and the jobs.
func (n *Node) Desk() *desk.Desk { return n.state.desk }

// Site returns what makes and restores backups.
func (n *Node) Site() *backup.Site { return n.state.site }

// Switches lists the routes that are not normal.
func (n *Node) Switches() client.Switches { return client.Switches{Switches: n.state.switches.List()} }

// Switch switches a route.
func (n *Node) Switch(route string, asked client.Switch) (client.SwitchStatus, error) {
	to, err := control.Parse(asked)
	if err == nil {
		err = n.gateway.CheckSwitch(route, to)
	}
	if err != nil {
		return client.SwitchStatus{}, err
	}
	status := to.Status(route)
	slog.Info("switched", "route", route, "mode", status.Mode, "ttl", asked.TTL, "for", asked.For)
	return status, n.state.switches.Set(route, to)
}

// Purge drops cached responses: here, in the shared stores and on the other nodes.
func (n *Node) Purge(purge client.Purge) (client.Purged, error) {
	purged, err := n.gateway.Purge(purge)
	if err == nil {
		err = n.state.stores.Share()
	}
	if err != nil || n.state.purges == nil {
		return purged, err
	}
	if err := n.state.purges.Share(); err != nil {
		return purged, problem.New(http.StatusServiceUnavailable, "the purge acts on this node, but could not yet be stored for the others: %v", err)
	}
	return purged, nil
}

// AddToFilter makes ids pass a filter.
func (n *Node) AddToFilter(name string, change client.FilterChange) (client.FilterAdded, error) {
	return n.state.filters.Add(name, change.Add)
}
