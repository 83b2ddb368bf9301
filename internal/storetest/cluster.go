package storetest

import (
	"strconv"
	"testing"
)

// A Cluster is three masters, and a replica of the first.
type Cluster struct {
	Masters []*Redis
	Replica *Redis
}

// StartCluster starts a cluster, and waits until it serves every slot.
func StartCluster(t testing.TB, o Options) *Cluster {
	t.Helper()
	const masters, slots = 3, 16384
	var nodes []*Redis
	for i := range masters + 1 {
		bus := FreePort()
		node := startRedis(t, o, []string{"cluster-enabled yes", "cluster-port " + bus, "cluster-node-timeout 3000"})
		node.Do("CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1))
		if i < masters {
			node.Do("CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(i*slots/masters), strconv.Itoa((i+1)*slots/masters-1))
		}
		for _, other := range nodes {
			other.Do("CLUSTER", "MEET", loopback, node.port(), bus)
		}
		nodes = append(nodes, node)
	}
	c := &Cluster{Masters: nodes[:masters], Replica: nodes[masters]}
	c.Replica.await("OK", "CLUSTER", "REPLICATE", c.Masters[0].Do("CLUSTER", "MYID"))
	c.Replica.await("master_link_status:up", "INFO", "replication")
	for _, node := range nodes {
		node.await("cluster_state:ok", "CLUSTER", "INFO")
	}
	return c
}

// URL returns the masters' addresses with all that a client needs.
func (c *Cluster) URL() string { return c.Replica.options.url(c.Masters...).String() }

// Failover has the replica take the first master's place, whether that runs or not, and swaps the two.
func (c *Cluster) Failover() {
	c.Replica.t.Helper()
	c.Replica.Do("CLUSTER", "FAILOVER", "TAKEOVER")
	c.Masters[0], c.Replica = c.Replica, c.Masters[0]
}
