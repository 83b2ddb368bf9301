package node

import (
	"context"
	"net"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/gateway"
)

// Explain says what becomes of a request on this node.
func (n *Node) Explain(caller exchange.Client, q client.Question) (client.Explanation, error) {
	return n.gateway.Explain(caller, q)
}

// Explain says what would become of a request on a node with this configuration. It opens no port and no data folder.
func Explain(ctx context.Context, cfg *config.Config, q client.Question) (client.Explanation, error) {
	return gateway.ExplainOffline(exchange.Until{Context: ctx}, cfg, localHost(cfg.Listen[0].Address, cfg.Listen[0].Addr), q)
}

// localHost returns the Host that a client on this machine would send to a listener that is bound to an address.
func localHost(listener config.Address, bound string) string {
	if listener.Network == "unix" {
		return "localhost"
	}
	host, _, _ := net.SplitHostPort(listener.Addr) // checked when it was configured
	_, port, _ := net.SplitHostPort(bound)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, port)
}
