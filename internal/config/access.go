package config

import (
	"errors"
	"net/netip"

	"github.com/weirproxy/weir/internal/agents"
)

// Access lists the clients that a route allows, or those that it denies. Once checked, IPs and
// UserAgents hold their files' items too, and are nil if neither was given.
type Access struct {
	IPs            []Network         `yaml:"ips"`
	IPsFile        ListFile[Network] `yaml:"ips_file"`
	UserAgents     []Agent           `yaml:"user_agents"`
	UserAgentsFile ListFile[Agent]   `yaml:"user_agents_file"`
}

// maxUnfiled bounds the expressions that every User-Agent has to be tried on.
const maxUnfiled = 1000

func (a *Access) check(r *report, path string) {
	if a == nil {
		return
	}
	a.IPs, a.UserAgents = a.IPsFile.with(a.IPs), a.UserAgentsFile.with(a.UserAgents)
	r.require(a.IPs != nil || a.UserAgents != nil, path, "list ips or user_agents")
	unfiled := 0
	for _, agent := range a.UserAgents {
		if !agent.filed {
			unfiled++
		}
	}
	r.require(unfiled <= maxUnfiled, path, "%d user agents have no four characters of plain text in a row; at most %d may", unfiled, maxUnfiled)
}

// Prefix returns the network's addresses, or the zero prefix for Unix sockets.
func (n Network) Prefix() netip.Prefix {
	if addr := n.prefix.Addr(); addr.Is4In6() && n.prefix.Bits() >= 96 {
		return netip.PrefixFrom(addr.Unmap(), n.prefix.Bits()-96)
	}
	return n.prefix
}

// An Agent is a regular expression for a part of a User-Agent.
type Agent struct {
	Text  string
	filed bool
}

// UnmarshalText checks the expression.
func (a *Agent) UnmarshalText(text []byte) (err error) {
	if a.Text = string(text); a.Text == "" {
		return errors.New("an empty expression matches every client; for those with no User-Agent, write ^$")
	}
	a.filed, err = agents.Check(a.Text)
	return err
}
