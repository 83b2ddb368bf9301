package client

import "time"

// ClusterStatus describes the nodes that share a bus, as one of them sees them.
type ClusterStatus struct {
	// Node is the name of the one that answers.
	Node string `json:"node"`
	// Owner is the node that runs the groups, queues and schedules. It is empty while this one can reach none, and
	// Error then says why.
	Owner string `json:"owner"`
	Error string `json:"error,omitempty"`
	// CaughtUp says that the node has lately read the purges, switches and filter additions to their end.
	CaughtUp bool `json:"caught_up"`
	// Replicated says that its copy of the bus is up to date, so that another node may be stopped. It is true on an
	// external NATS.
	Replicated bool `json:"replicated"`
	// Nodes are those that it has heard from in the last minute.
	Nodes []NodeStatus `json:"nodes"`
}

// NodeStatus describes one of the nodes that share a bus.
type NodeStatus struct {
	Name    string    `json:"name"`
	Version string    `json:"version"`
	Up      bool      `json:"up"`
	Heard   time.Time `json:"heard"`
	// Replicated is as the node has last said.
	Replicated bool `json:"replicated"`
	// FreeDisk is in bytes, and zero on an external NATS.
	FreeDisk int64 `json:"free_disk"`
	// File is a digest of its groups, queues and schedules, which should be the same on all nodes.
	File string `json:"file"`
}
