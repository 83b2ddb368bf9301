package stream

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/weirproxy/weir/internal/config"
)

const (
	// A cluster's first streams wait this long for all nodes, before they make do with a majority.
	gatherFor = 10 * time.Second
	// A link that is silent for three pings is made anew, which is quicker than TCP's backoff after a partition.
	pingEvery = time.Second
)

// Join starts an engine on the files in dir, as one of a cluster's. It does not wait for the others. Close it when done.
func Join(dir string, cfg *config.Cluster) (*Engine, error) {
	secured, err := cfg.Secured()
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(cfg.Listen.Addr) // checked when it was configured
	number, _ := strconv.Atoi(port)
	// Routes send their password as it is, so it is not the secret, which may serve elsewhere too.
	mac := hmac.New(sha256.New, []byte(cfg.Secret))
	mac.Write([]byte("weir cluster"))
	routePassword, password := hex.EncodeToString(mac.Sum(nil)), rand.Text()

	e, err := embed(dir, true, func(o *server.Options) {
		system := server.NewAccount(server.DEFAULT_SYSTEM_ACCOUNT)
		o.ServerName = cfg.Name
		o.Accounts = []*server.Account{system}
		o.SystemAccount = system.Name
		o.MaxPending = 256 << 20
		// A server of a cluster has to listen for clients. Only this process knows their password.
		o.Host, o.Port = "127.0.0.1", server.RANDOM_PORT
		o.Users = []*server.User{{Username: "weir", Password: password}, {Username: "system", Password: password, Account: system}}
		o.Cluster = server.ClusterOpts{
			Name: "weir", Host: cmp.Or(host, "0.0.0.0"), Port: number, Username: "weir", Password: routePassword, TLSConfig: secured, NoAdvertise: true,
			PoolSize: 1, PingInterval: pingEvery, MaxPingsOut: 2, WriteDeadline: 3 * pingEvery,
		}
		for _, peer := range cfg.Others() {
			o.Routes = append(o.Routes, &url.URL{Scheme: "nats-route", User: url.UserPassword("weir", routePassword), Host: peer.Addr})
		}
	}, nats.UserInfo("weir", password), nats.ReconnectBufSize(-1), nats.RetryOnFailedConnect(true))
	if err != nil {
		return nil, err
	}
	s, size := e.share("weir"), cfg.Size()
	var firstAsked time.Time
	asked := sync.OnceFunc(func() { firstAsked = time.Now() })
	s.replicas = func() (wanted, fewest int) {
		asked()
		if time.Since(firstAsked) < gatherFor {
			return size, size
		}
		return size, size/2 + 1
	}
	s.size = size
	s.upkeep.Go(func() { e.tend(nats.UserInfo("system", password)) })
	return e, nil
}
