package storetest

import (
	"net/url"
	"strconv"
	"strings"
	"testing"
)

const masterSet = "shop"

// A Group is a master and its replica, under three sentinels. These replace a master that has been
// silent for two seconds.
type Group struct {
	Master, Replica *Redis
	Sentinels       []*Redis
}

// StartSentinel starts a group, and waits until it could fail over.
func StartSentinel(t testing.TB, o Options) *Group {
	t.Helper()
	g := &Group{Master: StartRedis(t, o)}
	g.Replica = startRedis(t, o, []string{"replicaof " + loopback + " " + g.Master.port()})
	g.Master.await("state=online", "INFO", "replication")
	set := func(key, value string) string { return "sentinel " + key + " " + masterSet + " " + value }
	config := []string{
		set("monitor", loopback+" "+g.Master.port()+" 2"), set("down-after-milliseconds", "2000"), set("failover-timeout", "3000"),
	}
	if o.User != "" {
		config = append(config, set("auth-user", o.User))
	}
	if o.Password != "" {
		config = append(config, set("auth-pass", o.Password))
	}
	for range 3 {
		g.Sentinels = append(g.Sentinels, startRedis(t, Options{Password: o.SentinelPassword, TLS: o.TLS}, config, "--sentinel"))
	}
	for _, s := range g.Sentinels {
		s.await("master-link-status:ok", "SENTINEL", "REPLICAS", masterSet)
		s.await("num-other-sentinels:"+strconv.Itoa(len(g.Sentinels)-1), "SENTINEL", "MASTER", masterSet)
	}
	return g
}

// URL returns the address with all that a client needs.
func (g *Group) URL() string {
	o := g.Master.options
	u, query := o.url(g.Sentinels...), url.Values{"master_set": {masterSet}}
	if o.SentinelPassword != "" {
		query.Set("sentinel_password", o.SentinelPassword)
	}
	u.RawQuery = query.Encode()
	return u.String()
}

// Failover has the replica promoted, whether the master runs or not, and swaps the two fields. The
// first sentinel must be running.
func (g *Group) Failover() {
	g.Master.t.Helper()
	leader := g.Sentinels[0]
	Eventually(leader.t, func() error {
		if addr, _ := leader.try("SENTINEL", "GET-MASTER-ADDR-BY-NAME", masterSet); strings.Contains(addr, g.Replica.port()) {
			return nil // the sentinels have not waited to be asked
		}
		return leader.says("OK", "SENTINEL", "FAILOVER", masterSet)
	})
	leader.await(" port:"+g.Replica.port(), "SENTINEL", "MASTER", masterSet)
	g.Master, g.Replica = g.Replica, g.Master
}
