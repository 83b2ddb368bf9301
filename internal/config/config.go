// Package config turns a YAML file into checked values. docs/configuration.md describes each key.
package config

import (
	"strings"
	"time"

	"github.com/weirproxy/weir/cache"
)

// The defaults that the command line shares.
const (
	DefaultFile   = "weir.yaml"
	DefaultListen = "127.0.0.1:8080"
	DefaultAPI    = "127.0.0.1:8081"
	DefaultData   = "./weir-data"
)

// Config is a whole file. It is not changed once loaded.
type Config struct {
	Listen []Listener `yaml:"listen"`
	// TLS holds the certificates of the https listeners. The first is the default.
	TLS []Certificate `yaml:"tls"`
	// Data is the folder for what outlives the process.
	Data string `yaml:"data"`
	// TrustedProxies are the peers whose forwarding fields and PROXY headers are believed.
	TrustedProxies []Network `yaml:"trusted_proxies"`
	// AccessLog is "stdout", "stderr" or a file. Empty means none.
	AccessLog string               `yaml:"access_log"`
	Clients   Clients              `yaml:"clients"`
	Compress  Compress             `yaml:"compress"`
	Tracing   *Tracing             `yaml:"tracing"`
	API       API                  `yaml:"api"`
	Cache     Cache                `yaml:"cache"`
	Stores    map[string]*Store    `yaml:"stores"`
	Filters   map[string]*Filter   `yaml:"filters"`
	Upstreams map[string]*Upstream `yaml:"upstreams"`
	Routes    map[string]*Route    `yaml:"routes"`
	Bus       Bus                  `yaml:"bus"`
	Groups    map[string]*Group    `yaml:"groups"`
	Queues    map[string]*Queue    `yaml:"queues"`
	Schedules map[string]*Schedule `yaml:"schedules"`

	concealer *strings.Replacer
}

func (c *Config) setDefaults() {
	c.Listen = []Listener{{Address: Address{"tcp", DefaultListen}}}
	c.Data = DefaultData
	c.API.Listen = Address{"tcp", DefaultAPI}
	c.Cache = Cache{Memory: 256 * MB}
	c.Bus.setDefaults()
	c.Clients = Clients{
		MaxHeader:      32 * KB,
		MaxConnections: 100_000,
		HeaderTimeout:  10 * time.Second,
		BodyTimeout:    time.Minute,
		MinBodyRate:    100,
		SendTimeout:    time.Minute,
		IdleTimeout:    75 * time.Second,
		DrainTimeout:   30 * time.Second,
	}
	c.Compress = Compress{Level: 5, MinSize: KB, Types: []MediaRange{
		"text/*", "application/json", "application/*+json", "application/x-ndjson", "application/javascript",
		"application/x-javascript", "application/xml", "application/*+xml", "application/wasm", "image/svg+xml",
	}}
}

// Clients limits what one client may take.
type Clients struct {
	MaxHeader      Size `yaml:"max_header"`
	MaxConnections int  `yaml:"max_connections"`
	// HeaderTimeout is for a request's whole header.
	HeaderTimeout time.Duration `yaml:"header_timeout"`
	// BodyTimeout is for a pause in a request's body.
	BodyTimeout time.Duration `yaml:"body_timeout"`
	// MinBodyRate is the bytes a second that a request's body must keep up. Zero means any.
	MinBodyRate Size `yaml:"min_body_rate"`
	// SendTimeout is for a pause in reading a response.
	SendTimeout time.Duration `yaml:"send_timeout"`
	// IdleTimeout is for the time between requests.
	IdleTimeout time.Duration `yaml:"idle_timeout"`
	// DrainTimeout is how long a shutdown waits for requests under way.
	DrainTimeout time.Duration `yaml:"drain_timeout"`
}

// Compress says which replies weir compresses. In the file it may be false.
type Compress struct {
	Off     bool
	Level   int          `yaml:"level"`
	MinSize Size         `yaml:"min_size"`
	Types   []MediaRange `yaml:"types"`
}

// UnmarshalText reads the short form, true or false.
func (c *Compress) UnmarshalText(text []byte) error { return parseOff(string(text), &c.Off) }

// Cache sizes the memory that all routes share.
type Cache struct {
	Memory Size `yaml:"memory"`
	// MaxObject is the largest body that is stored.
	MaxObject Size         `yaml:"max_object"`
	Policy    cache.Policy `yaml:"policy"`
}
