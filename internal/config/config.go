// Package config turns a YAML file into checked values. docs/configuration.md describes each key.
package config

import (
	"time"

	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/template"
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
	Listen []Address `yaml:"listen"`
	// Data is the folder for what outlives the process.
	Data string `yaml:"data"`
	// TrustedProxies are the peers whose forwarding fields are believed.
	TrustedProxies []Network `yaml:"trusted_proxies"`
	// AccessLog is "stdout", "stderr" or a file. Empty means none.
	AccessLog string               `yaml:"access_log"`
	Clients   Clients              `yaml:"clients"`
	Compress  Compress             `yaml:"compress"`
	API       API                  `yaml:"api"`
	Cache     Cache                `yaml:"cache"`
	Upstreams map[string]*Upstream `yaml:"upstreams"`
	Routes    map[string]*Route    `yaml:"routes"`
}

func (c *Config) setDefaults() {
	c.Listen = []Address{{"tcp", DefaultListen}}
	c.Data = DefaultData
	c.API.Listen = Address{"tcp", DefaultAPI}
	c.Cache = Cache{Memory: 256 * MB, Policy: "tinylfu"}
	c.Clients = Clients{
		MaxHeader:      32 * KB,
		MaxConnections: 100_000,
		HeaderTimeout:  10 * time.Second,
		BodyTimeout:    time.Minute,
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

// API is the listener for operators.
type API struct {
	Listen Address `yaml:"listen"`
	// Token is the bearer token. Empty means WEIR_TOKEN, or else one kept in the data folder.
	Token string `yaml:"token"`
}

// Cache sizes the memory that all routes share.
type Cache struct {
	Memory Size `yaml:"memory"`
	// MaxObject is the largest body that is stored.
	MaxObject Size   `yaml:"max_object"`
	Policy    string `yaml:"policy"`
}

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
}

func (u *Upstream) setDefaults() {
	u.Timeout, u.ConnectTimeout, u.BodyTimeout = time.Minute, 5*time.Second, time.Minute
}

// A Server is one backend. In the file it may be its URL alone.
type Server struct {
	URL ServerURL `yaml:"url"`
}

// UnmarshalText reads the short form.
func (s *Server) UnmarshalText(text []byte) error { return s.URL.UnmarshalText(text) }

// A Route says how the requests that match its patterns are answered.
type Route struct {
	Match    []route.Pattern `yaml:"match"`
	Upstream string          `yaml:"upstream"`
	// MaxBody is the largest request body. Zero means any size.
	MaxBody Size       `yaml:"max_body"`
	Cache   RouteCache `yaml:"cache"`
}

func (r *Route) setDefaults() { r.Cache.StaleIfError = 5 * time.Minute }

// RouteCache adds to what the origin's headers say about caching. In the file it may be false.
type RouteCache struct {
	Off bool
	// TTL is the lifetime of a reply that states none. With it, the origin is sent only the key.
	TTL Lifetime `yaml:"ttl"`
	// Negative is the same for 404 and 410.
	Negative time.Duration `yaml:"negative"`
	// Jitter shortens each lifetime by a random share, up to this one.
	Jitter               float64       `yaml:"jitter"`
	StaleWhileRevalidate time.Duration `yaml:"stale_while_revalidate"`
	StaleIfError         time.Duration `yaml:"stale_if_error"`
	// Bypass sends a request through whole if it has a value for any of these.
	Bypass []template.Template `yaml:"bypass"`
	// Vary adds to the key.
	Vary   []template.Template `yaml:"vary"`
	Ignore Ignore              `yaml:"ignore"`
	Tags   []template.Template `yaml:"tags"`
	// Valid must hold of a 2xx reply, or the fetch has failed.
	Valid template.Condition `yaml:"valid"`
	// Warm are fetched at start and kept fresh.
	Warm []Location `yaml:"warm"`
}

// UnmarshalText reads the short form, true or false.
func (c *RouteCache) UnmarshalText(text []byte) error { return parseOff(string(text), &c.Off) }

// Ignore names what is left out of both the key and the fetch.
type Ignore struct {
	Query   Globs `yaml:"query"`
	Cookies Globs `yaml:"cookies"`
	Host    bool  `yaml:"host"`
}
