package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// ChangeUpstream resizes an upstream's pool or drains its servers, on this node.
func (c *Client) ChangeUpstream(ctx context.Context, name string, change UpstreamChange) (UpstreamStatus, error) {
	return call[UpstreamStatus](ctx, c, http.MethodPatch, "/v1/upstreams/"+url.PathEscape(name), change)
}

// An UpstreamChange leaves alone whatever is nil in it.
type UpstreamChange struct {
	// Pool lasts until a restart, or a reload that changes the upstream's pool.
	Pool *PoolChange `json:"pool,omitzero"`
	// Drain replaces the set of servers that get no new requests, so an empty list ends all draining.
	// A server is named by its URL or its address.
	Drain []string `json:"drain,omitzero"`
}

// A PoolChange holds the keys of an upstream's pool.
type PoolChange struct {
	Max   *PoolMax `json:"max,omitzero"`
	Queue *int     `json:"queue,omitzero"`
	Idle  *int     `json:"idle,omitzero"`
}

// A PoolMax is how many requests an upstream may have under way: a number above zero, or Auto.
type PoolMax int

// Auto is the PoolMax that adapts to the upstream's latency.
const Auto PoolMax = -1

func (m PoolMax) String() string {
	if m == Auto {
		return "auto"
	}
	return strconv.Itoa(int(m))
}

// UnmarshalText reads a number or "auto".
func (m *PoolMax) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(string(text))
	*m = PoolMax(n)
	if strings.EqualFold(string(text), "auto") {
		*m = Auto
	} else if err != nil || n < 1 {
		return fmt.Errorf("%q is not a pool's max; write a whole number above zero, or auto", text)
	}
	return nil
}

// UnmarshalJSON reads a number or "auto".
func (m *PoolMax) UnmarshalJSON(text []byte) error {
	return m.UnmarshalText([]byte(strings.Trim(string(text), `"`)))
}

// MarshalJSON writes a number or "auto".
func (m PoolMax) MarshalJSON() ([]byte, error) {
	if m == Auto {
		return []byte(`"auto"`), nil
	}
	return []byte(m.String()), nil
}

// UpstreamStatus describes an upstream.
type UpstreamStatus struct {
	Name     string `json:"name"`
	Requests uint64 `json:"requests"`
	Errors   uint64 `json:"errors"`  // no answer, or a 5xx status
	Retries  uint64 `json:"retries"` // times that a request went on to another server
	Shed     uint64 `json:"shed"`    // refused by weir, and not among Requests
	// Breaker is closed, open, recovering or off.
	Breaker string         `json:"breaker"`
	Pool    PoolStatus     `json:"pool"`
	Servers []ServerStatus `json:"servers"`
	// Latency counts Requests by the time until the response's header, in the buckets of [Status.LatencyBounds].
	Latency []uint64 `json:"latency"`
}

// PoolStatus describes an upstream's bulkhead.
type PoolStatus struct {
	Max    int  `json:"max"` // with Auto, as it now stands
	Auto   bool `json:"auto"`
	Queue  int  `json:"queue"`
	Idle   int  `json:"idle"`
	Active int  `json:"active"`
	Queued int  `json:"queued"`
}

// ServerStatus describes one server. A name that has several addresses has an entry for each.
type ServerStatus struct {
	URL     string `json:"url"`
	Address string `json:"address,omitempty"` // what the URL's name has resolved to
	Weight  int    `json:"weight"`
	// Health is up, down (by its health checks) or ejected (by its failures).
	Health  string `json:"health"`
	Drained bool   `json:"drained"`
	// Active and Idle count connections.
	Active int `json:"active"`
	Idle   int `json:"idle"`
}
