package redis

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"time"

	"github.com/redis/rueidis"

	"github.com/weirproxy/weir/cache/internal/endpoint"
)

const (
	// silence is for how long a server may leave a ping unanswered before its connection is dropped.
	silence = 2 * time.Second
	// relearn is how often a group is asked for its members, in case news of a change was missed.
	relearn = 5 * time.Second
)

// clientOptions are for a client whose connections last no longer than life. Without a master's name,
// rueidis asks the server whether it is part of a Cluster.
func clientOptions(life context.Context, a Address, secure *tls.Config) rueidis.ClientOption {
	timing := net.Dialer{Timeout: endpoint.DialTimeout, KeepAlive: time.Second} // rueidis shakes hands and pings by these
	var dialer endpoint.Dialer = new(net.Dialer)
	if a.secure {
		secure = cmp.Or(secure, new(tls.Config))
		dialer = &tls.Dialer{Config: secure}
	} else {
		secure = nil
	}
	return rueidis.ClientOption{
		InitAddress: a.hosts,
		Username:    a.data.user,
		Password:    a.data.password,
		SelectDB:    a.db,
		TLSConfig:   secure, // decides which of a Cluster node's ports is used
		Dialer:      timing,
		DialCtxFn: func(_ context.Context, addr string, _ *net.Dialer, _ *tls.Config) (net.Conn, error) {
			return endpoint.Dial(life, dialer, addr)
		},
		Sentinel: rueidis.SentinelOption{
			MasterSet: a.masterSet, Username: a.sentinel.user, Password: a.sentinel.password,
			Dialer: timing, TopologyRefreshInterval: relearn,
		},
		ClusterOption:       rueidis.ClusterOption{ShardsRefreshInterval: relearn, MaxMovedRedirections: 3},
		ConnWriteTimeout:    silence,
		DisableCache:        true,
		DisableRetry:        true,
		AlwaysPipelining:    true,
		BlockingPipeline:    -1, // a long batch takes no connection of its own
		ReadBufferEachConn:  64 << 10,
		WriteBufferEachConn: 64 << 10,
	}
}
