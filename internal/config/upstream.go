package config

import (
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/template"
)

// An Upstream is a set of servers that answer alike.
type Upstream struct {
	Servers []Server `yaml:"servers"`
	// Host replaces the client's Host.
	Host string `yaml:"host"`
	// Timeout runs from the end of the request to the response's header.
	Timeout        time.Duration `yaml:"timeout"`
	ConnectTimeout time.Duration `yaml:"connect_timeout"`
	// BodyTimeout is for a pause in a response's body.
	BodyTimeout time.Duration `yaml:"body_timeout"`
	TLS         UpstreamTLS   `yaml:"tls"`
	Forward     Forward       `yaml:"forward"`
}

// Forward says what an upstream is sent of a client's request, beside its method and target.
type Forward struct {
	Headers bool `yaml:"headers"`
	Body    bool `yaml:"body"`
}

// Affinity returns the template whose value chooses a request's server, if the balancer has one.
func (u *Upstream) Affinity() (key template.Template, ok bool) { return key, false }

func (u *Upstream) setDefaults() {
	u.Timeout, u.ConnectTimeout, u.BodyTimeout = time.Minute, 5*time.Second, time.Minute
	u.Forward = Forward{Headers: true, Body: true}
}

// A Server is one backend. In the file it may be its URL alone.
type Server struct {
	URL ServerURL `yaml:"url"`
}

// UnmarshalText reads the short form.
func (s *Server) UnmarshalText(text []byte) error { return s.URL.UnmarshalText(text) }

func (u *Upstream) check(r *report, path string) {
	r.require(len(u.Servers) > 0, path+".servers", "name at least one server, such as http://localhost:3000")
	secure := false
	for i, server := range u.Servers {
		at := index(path+".servers", i)
		r.require(server.URL.Addr != "", at, "url is missing")
		r.require(!slices.Contains(u.Servers[:i], server), at, "%s is listed twice", server.URL)
		secure = secure || server.URL.TLS
	}
	r.require(secure || u.TLS == UpstreamTLS{}, path+".tls", "no server's URL starts with https://")
	r.require(u.Host == "" || route.ValidHost(u.Host), path+".host", "%q is not a host name", u.Host)
	r.requirePositive(path, map[string]time.Duration{
		"timeout": u.Timeout, "connect_timeout": u.ConnectTimeout, "body_timeout": u.BodyTimeout,
	})
}
