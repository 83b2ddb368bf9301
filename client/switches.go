package client

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// A Mode is how a route answers.
type Mode string

// The modes.
const (
	Normal    Mode = "normal"
	CacheOnly Mode = "cache_only" // from the cache, fresh or stale, and never from the upstream
	Fallback  Mode = "fallback"   // with the route's fallback
	Off       Mode = "off"        // with 503
)

// A Switch replaces all that was set for a route before.
type Switch struct {
	Mode Mode `json:"mode,omitempty"`
	// TTL, such as "10m", replaces the lifetime of the route's cached responses.
	TTL string `json:"ttl,omitempty"`
	// For is how long the switch lasts. Empty means until it is changed.
	For string `json:"for,omitempty"`
}

// SwitchStatus describes how a route is switched.
type SwitchStatus struct {
	Route string    `json:"route"`
	Mode  Mode      `json:"mode"`
	TTL   string    `json:"ttl,omitempty"`
	Until time.Time `json:"until,omitzero"`
}

// Switches lists the routes that are not normal.
type Switches struct {
	Switches []SwitchStatus `json:"switches"`
}

// Switch switches a route. When it returns without an error, the switch acts and is on disk.
func (c *Client) Switch(ctx context.Context, route string, to Switch) (SwitchStatus, error) {
	return call[SwitchStatus](ctx, c, http.MethodPut, "/v1/switches/"+url.PathEscape(route), to)
}

// Switches returns the switches that are set.
func (c *Client) Switches(ctx context.Context) (Switches, error) {
	return call[Switches](ctx, c, http.MethodGet, "/v1/switches", nil)
}
