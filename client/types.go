package client

import (
	"strings"
	"time"
)

// An Error is a refusal by the API: its problem details (RFC 9457).
type Error struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// Errors lists the faults in a configuration file.
	Errors []string `json:"errors,omitempty"`
	// Stale lists the receipts that stand for no attempt under way.
	Stale []string `json:"stale,omitempty"`
	// Cancelled lists, beside those, the receipts whose jobs are to be given up.
	Cancelled []string `json:"cancelled,omitempty"`
}

func (e *Error) Error() string { return strings.Join(append([]string{e.Detail}, e.Errors...), "\n") }

// A Purge names cached responses. It reaches those that any of its lists name.
type Purge struct {
	Tags []string `json:"tags,omitempty"`
	// URLs are exact, query included. A bare path stands for that path on any host.
	URLs []string `json:"urls,omitempty"`
	// Prefixes are the starts of URLs or of bare paths.
	Prefixes []string `json:"prefixes,omitempty"`
	Routes   []string `json:"routes,omitempty"`
	// Soft makes the responses stale and keeps them, for revalidation and the stale windows.
	Soft bool `json:"soft,omitempty"`
}

// Purged answers a Purge. It cannot count responses: a purge does not visit them.
type Purged struct {
	// Names is how many tags, URLs, prefixes and routes were purged.
	Names int  `json:"names"`
	Soft  bool `json:"soft"`
}

// Reloaded answers a reload.
type Reloaded struct {
	Routes    int `json:"routes"`
	Upstreams int `json:"upstreams"`
}

// Status is a snapshot of a node. Its counts run from the node's start.
type Status struct {
	Version     string           `json:"version"`
	Started     time.Time        `json:"started"`
	Loaded      time.Time        `json:"loaded"` // when the configuration was last applied
	Taken       time.Time        `json:"taken"`  // the node's clock
	Listen      []string         `json:"listen"`
	Connections int              `json:"connections"`
	Cache       CacheStatus      `json:"cache"`
	Routes      []RouteStatus    `json:"routes"`
	Upstreams   []UpstreamStatus `json:"upstreams"`
	Switches    []SwitchStatus   `json:"switches"`
	Stores      []StoreStatus    `json:"stores"`
	Filters     []FilterStatus   `json:"filters"`
	Bus         BusStatus        `json:"bus"`
	Queues      []Queue          `json:"queues"`
	Schedules   []ScheduleStatus `json:"schedules"`
	// Unmatched counts the requests that no route took.
	Unmatched uint64 `json:"unmatched"`
	// LatencyBounds are the upper ends of the buckets of each Latency, in seconds. One more bucket holds the rest.
	LatencyBounds []float64 `json:"latency_bounds"`
	// Cluster is nil for a node that shares its bus with none.
	Cluster *ClusterStatus `json:"cluster,omitempty"`
}

// CacheStatus describes the memory cache. Purged entries count until their room is needed.
type CacheStatus struct {
	Entries   int    `json:"entries"`
	Bytes     int64  `json:"bytes"`
	MaxBytes  int64  `json:"max_bytes"`
	Evictions uint64 `json:"evictions"`
	Purges    uint64 `json:"purges"`
}

// RouteStatus describes a route.
type RouteStatus struct {
	Name     string   `json:"name"`
	Match    []string `json:"match"`
	Upstream string   `json:"upstream"`
	Publish  string   `json:"publish,omitempty"`
	Queue    string   `json:"queue,omitempty"`
	Requests uint64   `json:"requests"`
	Errors   uint64   `json:"errors"` // responses with a 5xx status
	// Cache counts reads by outcome: hit, stale, coalesced, revalidated, miss and pass.
	Cache map[string]uint64 `json:"cache"`
	// Answers counts Requests, and the parts of pages that the route has given.
	Answers uint64 `json:"answers"`
	// DegradedRequests and DegradedAnswers count those of each that had Weir-Degraded.
	DegradedRequests uint64 `json:"degraded_requests"`
	DegradedAnswers  uint64 `json:"degraded_answers"`
	// Latency counts Requests by the time that they took, in the buckets of [Status.LatencyBounds].
	Latency []uint64 `json:"latency"`
	// Parts are the routes that a page is merged from.
	Parts []string `json:"parts,omitempty"`
	// Fallback says that the route has one. FallbackUpstream gives it, unless it is fixed.
	Fallback         bool   `json:"fallback"`
	FallbackUpstream string `json:"fallback_upstream,omitempty"`
}
