package config

import (
	"errors"
	"net/netip"
	"reflect"
	"regexp/syntax"
	"strings"

	"github.com/weirproxy/weir/internal/agents"
)

// Access lists the clients that a route allows, or those that it denies. Once checked, IPs and
// UserAgents hold their files' items too, and are nil if neither was given.
type Access struct {
	IPs            []Network         `yaml:"ips"`              // addresses, CIDR ranges, or unix
	IPsFile        ListFile[Network] `yaml:"ips_file"`         // a file with more of them, one on each line
	UserAgents     []Agent           `yaml:"user_agents"`      // regular expressions for a part of User-Agent
	UserAgentsFile ListFile[Agent]   `yaml:"user_agents_file"` // a file with more of them, one on each line
	Agents         *agents.Set       // of UserAgents
}

func (a *Access) check(r *report, path string) {
	if a == nil {
		return
	}
	a.IPs, a.UserAgents = a.IPsFile.with(a.IPs), a.UserAgentsFile.with(a.UserAgents)
	r.require(a.IPs != nil || a.UserAgents != nil, path, "list ips or user_agents")
	for key := range keysOf(reflect.TypeFor[Access]()) {
		r.require(!r.blank[path+"."+key], path+"."+key, "has no value; write [] for an empty list")
	}
	if a.UserAgents == nil {
		return
	}
	var texts []string
	for _, agent := range a.UserAgents {
		texts = append(texts, string(agent))
	}
	set, err := r.once(strings.Join(texts, "\x00"), func() (any, error) { return agents.New(texts) })
	a.Agents = set.(*agents.Set)
	r.require(err == nil, path, "%v", err)
}

// Prefix returns the network's addresses, or the zero prefix for Unix sockets.
func (n Network) Prefix() netip.Prefix {
	if addr := n.prefix.Addr(); addr.Is4In6() && n.prefix.Bits() >= 96 {
		return netip.PrefixFrom(addr.Unmap(), n.prefix.Bits()-96)
	}
	return n.prefix
}

// An Agent is a regular expression for a part of a User-Agent.
type Agent string

// UnmarshalText checks the expression.
func (a *Agent) UnmarshalText(text []byte) error {
	if *a = Agent(text); *a == "" {
		return errors.New("an empty expression matches every client; for those with no User-Agent, write ^$")
	}
	_, err := syntax.Parse(string(text), syntax.Perl)
	return err
}
