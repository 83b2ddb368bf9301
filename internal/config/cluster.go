package config

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/nats-io/nkeys"
)

// A Cluster is three or five nodes, whose embedded servers each keep a copy of the bus.
type Cluster struct {
	// Name is this node's own.
	Name   string  `yaml:"name" schema:"required"`
	Listen Address `yaml:"listen" schema:"required"` // where the other nodes reach it
	// Peers are the others' addresses, and may have this node's too.
	Peers  []Address `yaml:"peers" schema:"required"`
	Secret Secret    `yaml:"secret" schema:"required"` // the same on all nodes
	// TLS serves in both directions.
	TLS ClientTLS `yaml:"tls"`
}

// Size returns how many nodes there are.
func (c *Cluster) Size() int { return len(c.Peers) | 1 }

// Others returns the peers, without the one that is sure to be this node.
func (c *Cluster) Others() []Address {
	return slices.DeleteFunc(slices.Clone(c.Peers), func(peer Address) bool { return peer.reaches(Listener{Address: c.Listen}) })
}

// Secured returns the settings for connections between the nodes, or nil if those are plain.
func (c *Cluster) Secured() (*tls.Config, error) {
	if c.TLS == (ClientTLS{}) {
		return nil, nil
	}
	settings, err := c.TLS.Client()
	if err == nil {
		settings.ClientAuth, settings.ClientCAs = tls.RequireAndVerifyClientCert, settings.RootCAs
	}
	return settings, err
}

var wordSyntax = regexp.MustCompile(`^[\w-]{1,64}$`)

func (c *Config) checkSharing(r *report) {
	for _, key := range []string{"bus.cluster", "bus.nats", "bus.rabbitmq"} {
		r.require(!r.blank[key], key, "has no value")
	}
	switch {
	case c.Bus.Cluster != nil && c.Bus.NATS != nil:
		r.fault("bus.nats", "cannot be combined with cluster")
	case c.Bus.Cluster != nil:
		c.Bus.Cluster.check(r, "bus.cluster")
		own := c.Bus.Cluster.Listen
		r.require(!own.clashes(c.API.Listen) && !slices.ContainsFunc(c.Listen, func(l Listener) bool { return own.clashes(l.Address) }),
			"bus.cluster.listen", "%s is in listen or api.listen too", own)
	case c.Bus.NATS != nil:
		c.Bus.NATS.check(r, "bus.nats")
	}
}

func (c *Cluster) check(r *report, path string) {
	r.require(nameSyntax.MatchString(c.Name), path+".name", "give this node a name of its own, of letters, digits, _, . and -")
	r.require(c.Secret != "", path+".secret", `give the secret that all nodes share, such as "${WEIR_SECRET}"`)
	isFixed := func(a Address) bool { return a.Network == "tcp" && !strings.HasSuffix(a.Addr, ":0") }
	r.require(isFixed(c.Listen), path+".listen", "give the host and port on which the other nodes reach this one")
	for i, peer := range c.Peers {
		host, _, _ := net.SplitHostPort(peer.Addr)
		r.require(isFixed(peer) && host != "" && !net.ParseIP(host).IsUnspecified(), index(path+".peers", i), "give a node's host and port")
		r.require(!slices.Contains(c.Peers[:i], peer), index(path+".peers", i), "%s is listed twice", peer)
	}
	nodes := len(c.Others()) + 1
	// Of a node that listens everywhere or under a name, it cannot be told whether it is listed.
	if nodes > len(c.Peers) && (!isBound(c.Listen) || slices.ContainsFunc(c.Peers, func(peer Address) bool { return !isBound(peer) })) {
		nodes = c.Size()
	}
	r.require(nodes == 3 || nodes == 5, path+".peers", "a cluster has three nodes or five, and this would have %d", nodes)
	if _, err := c.Secured(); r.has(path + ".tls") {
		r.require(c.TLS.CA != "" && c.TLS.Cert != "" && c.TLS.Key != "", path+".tls", "give cert and key, and the ca that has signed the other nodes' certificates")
		r.require(err == nil, path+".tls", "%v", err)
	}
}

// isBound reports whether an address has one IP.
func isBound(a Address) bool {
	host, _, _ := net.SplitHostPort(a.Addr)
	ip := net.ParseIP(host)
	return ip != nil && !ip.IsUnspecified()
}

// NATS is an external JetStream. In the file it may be its URL alone.
type NATS struct {
	// URL may be several, which may hold a user and password or a token.
	URL []Secret `yaml:"url" schema:"required"`
	// Credentials is a file with a user's JWT and seed, or with an NKey seed alone.
	Credentials PEM       `yaml:"credentials"`
	TLS         ClientTLS `yaml:"tls"`
	// Namespace starts the name of each stream and subject.
	Namespace string `yaml:"namespace"`
	// Replicas is by default three on a cluster, and one on a single server.
	Replicas     int  `yaml:"replicas"`
	RequireFsync bool `yaml:"require_fsync"` // false accepts a server that confirms writes before they are on disk
}

func (n *NATS) setDefaults() { n.Namespace, n.RequireFsync = "weir", true }

// UnmarshalText reads the short form.
func (n *NATS) UnmarshalText(text []byte) error {
	n.URL = make([]Secret, 1)
	return n.URL[0].UnmarshalText(text)
}

// Servers returns each URL. One without a user or token has that of the one before.
func (n *NATS) Servers() (urls []string) {
	var user *url.Userinfo
	for _, list := range n.URL {
		for text := range strings.SplitSeq(string(list), ",") {
			text = strings.TrimSpace(text)
			if u, err := url.Parse(text); err == nil {
				user = cmp.Or(u.User, user)
				u.User = user
				text = u.String()
			}
			urls = append(urls, text)
		}
	}
	return urls
}

func (n *NATS) check(r *report, path string) {
	r.require(len(n.URL) > 0, path, "give a url, such as nats://10.0.0.1:4222")
	for _, text := range n.Servers() {
		u, err := url.Parse(text) // whose error would quote a password
		r.require(err == nil && (u.Scheme == "nats" || u.Scheme == "tls") && u.Hostname() != "" && strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment == "", path,
			"write a URL such as nats://user:password@10.0.0.1:4222, or tls:// for TLS; in a password, write / ? # and , as %%2F %%3F %%23 and %%2C")
	}
	r.require(wordSyntax.MatchString(n.Namespace), path+".namespace", "a namespace is at most 64 letters, digits, _ and -")
	r.require(!r.has(path+".replicas") || n.Replicas >= 1 && n.Replicas <= 5, path+".replicas", "must be from 1 to 5")
	if n.Credentials != "" {
		_, err := nkeys.ParseDecoratedUserNKey([]byte(n.Credentials))
		r.require(err == nil, path+".credentials", "the file holds no user's seed; give a .creds file, or one with an NKey")
	}
	r.require(!r.has(path+".tls") || n.TLS != ClientTLS{}, path+".tls", "is empty; for TLS with the system's roots, start the URL with tls://")
	_, err := n.TLS.Client()
	r.require(err == nil, path+".tls", "%v", err)
}

// IsShared reports whether several nodes share the bus.
func (b Bus) IsShared() bool { return b.Cluster != nil || b.NATS != nil }
