package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirproxy/weir/client"
)

var (
	clusterOwner      = describe("weir_cluster_owner", "1 on the node that runs the bus.")
	clusterWritable   = describe("weir_cluster_writable", "1 while the node that runs the bus can be reached.")
	clusterCaughtUp   = describe("weir_cluster_caught_up", "1 while the node hears of purges, switches and filter additions.")
	clusterReplicated = describe("weir_cluster_replicated", "1 while the node's copy of the bus is up to date.")
	clusterNodes      = describe("weir_cluster_nodes_up", "Nodes that this one hears from, with itself.")
)

// WatchCluster reports on the nodes that share the bus, if read returns any.
func (r *Registry) WatchCluster(read func() *client.ClusterStatus) {
	r.prometheus.MustRegister(collector(func(out chan<- prometheus.Metric) {
		c, up := read(), 0
		if c == nil {
			return
		}
		for _, node := range c.Nodes {
			if node.Up {
				up++
			}
		}
		out <- flag(clusterOwner, c.Owner == c.Node)
		out <- flag(clusterWritable, c.Owner != "")
		out <- flag(clusterCaughtUp, c.CaughtUp)
		out <- flag(clusterReplicated, c.Replicated)
		out <- gauge(clusterNodes, up)
	}))
}
