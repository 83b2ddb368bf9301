package config

import (
	"net/url"
	"strconv"
	"strings"
	"time"
)

// RabbitMQ is a broker that topics and groups travel through. In the file it may be its URL alone.
type RabbitMQ struct {
	// URL may be several, of the nodes of one cluster.
	URL      []Secret  `yaml:"url" schema:"required"`
	TLS      ClientTLS `yaml:"tls"`
	Exchange string    `yaml:"exchange"` // the one that messages are published to
	// QueuePrefix stands before a group's name in that of its queue. If empty, it is the exchange and a dot.
	QueuePrefix string `yaml:"queue_prefix"`
	// Prefetch is the most messages that a group asks for at once.
	Prefetch  int           `yaml:"prefetch"`
	Heartbeat time.Duration `yaml:"heartbeat"` // whole seconds, from 1s to 1m
}

func (q *RabbitMQ) setDefaults() { q.Exchange, q.Prefetch, q.Heartbeat = "weir", 256, 3*time.Second }

// UnmarshalText reads the short form.
func (q *RabbitMQ) UnmarshalText(text []byte) error {
	q.URL = make([]Secret, 1)
	return q.URL[0].UnmarshalText(text)
}

// Prefix returns what stands before a group's name in that of its queue.
func (q *RabbitMQ) Prefix() string {
	if q.QueuePrefix == "" {
		return q.Exchange + "."
	}
	return q.QueuePrefix
}

func (c *Config) checkRabbitMQ(r *report) {
	const path = "bus.rabbitmq"
	q := c.Bus.RabbitMQ
	if q == nil {
		return
	}
	r.require(len(q.URL) > 0, path, "give a url, such as amqp://user:password@10.0.0.1:5672/vhost")
	for _, text := range q.URL {
		u, err := url.Parse(string(text)) // whose error would quote a password
		if err != nil || !isAMQP(u) || strings.Contains(string(text), " ") {
			r.fault(path, "write a URL such as amqp://user:password@10.0.0.1:5672/vhost, or amqps:// for TLS; in a password, write / ? and # as %%2F %%3F and %%23")
			continue
		}
		r.require(u.RawQuery == "", path, "the URL takes no parameters; use the keys tls and heartbeat")
		r.require(u.Scheme == "amqps" || q.TLS == (ClientTLS{}), path+".tls", "does nothing unless the URL starts with amqps://")
	}
	_, err := q.TLS.Client()
	r.require(err == nil, path+".tls", "%v", err)
	r.require(nameSyntax.MatchString(q.Exchange), path+".exchange", "a name is at most 100 letters, digits, _, . and -")
	r.require(q.QueuePrefix == "" && !r.has(path+".queue_prefix") || nameSyntax.MatchString(q.QueuePrefix), path+".queue_prefix", "must be from 1 to 100 letters, digits, _, . and -")
	r.require(!strings.HasPrefix(q.Prefix(), "amq."), path+".queue_prefix", "RabbitMQ keeps names that start with amq. to itself; give another prefix, such as weir.")
	r.require(q.Prefetch >= 1 && q.Prefetch <= 10_000, path+".prefetch", "must be from 1 to 10000")
	r.require(q.Heartbeat >= time.Second && q.Heartbeat <= time.Minute && q.Heartbeat%time.Second == 0, path+".heartbeat", "must be whole seconds, from 1s to 1m")
}

// isAMQP also finds a password that has been taken for a port and a path.
func isAMQP(u *url.URL) bool {
	_, err := strconv.ParseUint("0"+u.Port(), 10, 16)
	return err == nil && (u.Scheme == "amqp" || u.Scheme == "amqps") && u.Hostname() != "" && u.Fragment == "" && !strings.Contains(u.EscapedPath()+u.RawQuery, "@")
}

// checkGroup finds what the broker cannot do for a group. Without one it finds nothing.
func (q *RabbitMQ) checkGroup(r *report, path string, g *Group) {
	const longest = 253 // since > is bound as *.#
	for i, p := range g.Topics {
		r.require(q == nil || len(p) <= longest || !strings.HasSuffix(string(p), ">"), index(path+".topics", i),
			"RabbitMQ cannot bind a pattern that ends in > and is longer than %d bytes", longest)
	}
}
