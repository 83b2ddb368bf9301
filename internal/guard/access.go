package guard

import (
	"crypto/sha256"
	"fmt"
	"net/http"

	"github.com/gaissmai/bart"

	"github.com/weirproxy/weir/internal/agents"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

func forbid(detail string) error {
	return &exchange.Error{Status: http.StatusForbidden, Code: "http_request_denied", Detail: detail}
}

var errDenied = forbid("this client may not use this route")

// checkAccess wants a client to be on each of allow's lists, and on none of deny's.
func (g *Guard) checkAccess(req *exchange.Request) error {
	if l := g.deny; l != nil && (l.networks != nil && l.networks.has(req) || l.agents != nil && l.hasAgent(req)) {
		return errDenied
	}
	if l := g.allow; l != nil && (l.networks != nil && !l.networks.has(req) || l.agents != nil && !l.hasAgent(req)) {
		return errDenied
	}
	return nil
}

type list struct {
	networks *networks
	agents   *agents.Set
}

func newList(cfg *config.Access, keep *Keep) *list {
	if cfg == nil {
		return nil
	}
	l := &list{agents: cfg.Agents}
	if cfg.IPs != nil {
		var text []byte
		for _, n := range cfg.IPs {
			text = append(n.Prefix().AppendTo(text), ' ')
		}
		l.networks = kept(keep, fmt.Sprint("ips", sha256.Sum256(text)), func() *networks { return newNetworks(cfg.IPs) })
	}
	return l
}

func (l *list) hasAgent(req *exchange.Request) bool {
	return l.agents.Matches(req.Header.Get("User-Agent"))
}

type networks struct {
	prefixes bart.Lite
	unix     bool
}

func newNetworks(listed []config.Network) *networks {
	set := new(networks)
	for _, n := range listed {
		if prefix := n.Prefix(); prefix.IsValid() {
			set.prefixes.Insert(prefix)
		} else {
			set.unix = true
		}
	}
	return set
}

func (n *networks) has(req *exchange.Request) bool {
	return n.prefixes.Contains(req.Addr) || n.unix && req.IP == "unix"
}
