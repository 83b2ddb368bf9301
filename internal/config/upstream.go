package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/template"
)

// An Upstream is a set of servers that answer alike.
type Upstream struct {
	Servers []Server `yaml:"servers" schema:"required"` // as http://host[:port], https://host[:port] or unix:/path
	Balance Balance  `yaml:"balance"`
	// Host replaces the one that the client has sent.
	Host string `yaml:"host"`
	// Timeout is for a request's whole stay until the response's header, less the time that its body takes.
	Timeout        time.Duration `yaml:"timeout"`
	ConnectTimeout time.Duration `yaml:"connect_timeout"` // including TLS
	// BodyTimeout is for a pause in a response's body.
	BodyTimeout time.Duration `yaml:"body_timeout"`
	TLS         UpstreamTLS   `yaml:"tls"`
	Forward     Forward       `yaml:"forward"`
	DNS         DNS           `yaml:"dns"`
	Health      Health        `yaml:"health"`
	Pool        Pool          `yaml:"pool"`
	Breaker     Breaker       `yaml:"breaker"`
	Retries     Retries       `yaml:"retries"`
}

// Forward says what an upstream is sent of a client's request, beside its method and target.
type Forward struct {
	Headers bool `yaml:"headers"` // false sends none of the client's fields
	Body    bool `yaml:"body"`    // false sends no bodies
}

// Affinity returns the template whose value chooses a request's server, if the balancer has one.
func (u *Upstream) Affinity() (key template.Template, ok bool) {
	return u.Balance.Hash, u.Balance.Method == Hash
}

func (u *Upstream) setDefaults() {
	u.Timeout, u.ConnectTimeout, u.BodyTimeout = time.Minute, 5*time.Second, time.Minute
	u.Forward = Forward{Headers: true, Body: true}
	u.DNS.Every = 5 * time.Second
	u.Health = Health{Every: 2 * time.Second, Timeout: 2 * time.Second, Fails: 2, Passes: 2}
	u.Health.Passive = Breaker{Failures: 5, Rate: 0.5, Cooldown: time.Second, MaxCooldown: 10 * time.Second}
	u.Pool = Pool{Max: 1024, Queue: 4096, Idle: 1024}
	u.Breaker = Breaker{Failures: 5, Rate: 0.5, Cooldown: time.Second, MaxCooldown: 30 * time.Second}
	u.Retries = Retries{Max: 2, Budget: 0.1, Statuses: []int{502, 503, 504}}
}

// A Server is one backend. In the file it may be its URL alone.
type Server struct {
	URL    ServerURL `yaml:"url" schema:"required"` // as http://host[:port], https://host[:port] or unix:/path
	Weight int       `yaml:"weight"`                // its share of the traffic
}

func (s *Server) setDefaults() { s.Weight = 1 }

// UnmarshalText reads the short form.
func (s *Server) UnmarshalText(text []byte) error {
	s.setDefaults()
	return s.URL.UnmarshalText(text)
}

// A Method is a way to choose a request's server.
type Method uint8

// The methods.
const (
	LeastConn Method = iota
	RoundRobin
	IPHash
	Hash
)

var balancers = []string{LeastConn: "least_conn", RoundRobin: "round_robin", IPHash: "ip_hash"}

// Balance says how a request's server is chosen. In the file it is a method's name, or a map.
type Balance struct {
	Method Method
	Hash   template.Template `yaml:"hash"` // a template whose value chooses the server
}

// UnmarshalText reads a method's name.
func (b *Balance) UnmarshalText(text []byte) error {
	i := slices.Index(balancers, strings.ToLower(string(text)))
	if i < 0 {
		return fmt.Errorf(`%q is not a balancer; write %s or {hash: "{sku}"}`, text, strings.Join(balancers, ", "))
	}
	b.Method = Method(i)
	return nil
}

// DNS says how the names in servers' URLs are resolved.
type DNS struct {
	Every time.Duration `yaml:"every"` // how often names are resolved
	// Resolver replaces the system's name servers.
	Resolver NameServer `yaml:"resolver"`
}

// A NameServer is an IP address, with a port unless that is 53.
type NameServer struct{ netip.AddrPort }

// UnmarshalText reads a name server's address.
func (n *NameServer) UnmarshalText(text []byte) error {
	if addr, err := netip.ParseAddr(string(text)); err == nil {
		n.AddrPort = netip.AddrPortFrom(addr, 53)
	} else if n.AddrPort, err = netip.ParseAddrPort(string(text)); err != nil {
		return fmt.Errorf("%q is not a name server's address; write one such as 10.0.0.2 or 127.0.0.1:8600", text)
	}
	return nil
}

func (u *Upstream) check(r *report, path string) {
	r.require(len(u.Servers) > 0, path+".servers", "name at least one server, such as http://localhost:3000")
	secure := false
	for i, server := range u.Servers {
		at := index(path+".servers", i)
		r.require(server.URL.Addr != "", at, "url is missing")
		r.require(!slices.ContainsFunc(u.Servers[:i], func(s Server) bool { return s.URL == server.URL }), at,
			"%s is listed twice; to send it more, give it a weight", server.URL)
		r.require(server.Weight >= 1 && server.Weight <= 10_000, at+".weight", "must be from 1 to 10000")
		secure = secure || server.URL.TLS
	}
	r.require(secure || u.TLS == UpstreamTLS{}, path+".tls", "no server's URL starts with https://")
	r.require(u.Host == "" || route.ValidHost(u.Host), path+".host", "%q is not a host name", u.Host)
	r.requirePositive(path, map[string]time.Duration{
		"timeout": u.Timeout, "connect_timeout": u.ConnectTimeout, "body_timeout": u.BodyTimeout, "dns.every": u.DNS.Every,
	})
	if key := u.Balance.Hash; r.has(path + ".balance.hash") {
		u.Balance.Method = Hash
		r.require(len(key.Refs()) > 0, path+".balance.hash",
			`%q refers to nothing in the request; write one such as "{sku}" or "{cookie.session}"`, key)
	}
	u.Health.check(r, path+".health")
	u.Pool.check(r, path+".pool")
	u.Breaker.check(r, path+".breaker")
	u.Retries.check(r, path+".retries")
}

// Identity names the content behind the upstream alike on every node that has this configuration.
func (u *Upstream) Identity() string {
	var urls []string
	for _, s := range u.Servers {
		urls = append(urls, s.URL.String())
	}
	slices.Sort(urls)
	return strings.Join(append(urls, u.Host), " ")
}
