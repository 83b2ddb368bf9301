package client

import (
	"context"
	"net/http"
	"time"
)

// A Question describes a request whose way through weir is to be explained.
type Question struct {
	// URL may be a bare path.
	URL string `json:"url"`
	// Method is GET unless it is given. Only GET and HEAD are really sent to a backend.
	Method string `json:"method,omitempty"`
	// Headers are lines such as "Cookie: region=eu".
	Headers []string `json:"headers,omitempty"`
	Body    string   `json:"body,omitempty"`
	// IP is the client's address, 127.0.0.1 unless it is given.
	IP string `json:"ip,omitempty"`
}

// An Explanation is what becomes of a request that finds the cache empty. Secrets in it are hidden.
type Explanation struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	// Route is empty if none matches.
	Route   string `json:"route"`
	Pattern string `json:"pattern,omitempty"`
	Params  []Note `json:"params,omitempty"`
	// Switch is the route's mode, unless that is normal.
	Switch Mode    `json:"switch,omitempty"`
	Guards []Check `json:"guards"`
	// Cache is nil for a request that does not come as far.
	Cache *CacheExplanation `json:"cache,omitempty"`
	// Calls are the requests to backends, and the messages and jobs that would be made.
	Calls []UpstreamCall `json:"calls"`
	Parts []Explanation  `json:"parts,omitempty"`
	// Status is what the client gets, or zero if that depends on a write which was not sent.
	Status   int    `json:"status"`
	Degraded string `json:"degraded,omitempty"`
	// Error says why weir has answered itself.
	Error string `json:"error,omitempty"`
}

// A Note is a name with its value, or with what is to be said of it.
type Note struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// A Check is one of a route's guards.
type Check struct {
	Name string `json:"name"`
	Rule string `json:"rule"`
	// Verdict is passed, refused, not reached, or for what an explanation leaves alone, not checked.
	Verdict string `json:"verdict"`
}

// A CacheExplanation is the cache's part in a request.
type CacheExplanation struct {
	Rule string `json:"rule"`
	// Key is all that tells this response from others. It is empty for a request that goes past the cache.
	Key  []Note   `json:"key"`
	Tags []string `json:"tags,omitempty"`
	// Stored says that the reply is kept. Otherwise Reason is the word that Cache-Status has for it.
	Stored bool   `json:"stored"`
	Reason string `json:"reason,omitempty"`
	Why    string `json:"why"`
	// Held is what a running node's memory has under the key now.
	Held string `json:"held,omitempty"`
}

// An UpstreamCall is a request as a backend gets it, and its reply.
type UpstreamCall struct {
	// To is an upstream, a queue or a topic, as in "upstream app".
	To     string `json:"to"`
	Method string `json:"method"`
	Target string `json:"target"`
	Header []Note `json:"header"`
	// Withheld is what the client has sent and the backend does not get, each with the reason.
	Withheld []Note `json:"withheld"`
	// Sent is false for a write, which an explanation never makes.
	Sent   bool   `json:"sent"`
	Server string `json:"server,omitempty"`
	Status int    `json:"status,omitempty"`
	// Reply has the fields that matter to a cache.
	Reply   []Note  `json:"reply,omitempty"`
	Seconds float64 `json:"seconds,omitempty"`
	Error   string  `json:"error,omitempty"`
}

// Explain takes a request through the node's routes, with a cache of its own and without charging any limit.
func (c *Client) Explain(ctx context.Context, q Question) (Explanation, error) {
	return callWithin[Explanation](ctx, c, time.Minute, http.MethodPost, "/v1/explain", q)
}
