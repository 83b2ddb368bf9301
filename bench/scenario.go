package main

import "fmt"

// The load is the same in every scenario.
const (
	connections = 64
	urls        = 1000
)

// A scenario is one kind of request. Its exported fields reach the peers'
// configurations, so that a peer pays for no feature the scenario leaves unused.
type scenario struct {
	name  string
	title string
	path  string

	Cache bool // Each server has its cache on.
	hits  bool // Replies must come from the cache; otherwise all must come from the origin.
	Gzip  bool // Requests accept gzip, and replies must use it.

	// targets holds, by peer, the multiple of its requests per CPU second that weir aims for.
	targets map[string]float64
	// note tells the table's reader where the servers differ in kind.
	note string
}

var scenarios = []scenario{
	{
		name: "hit", title: "1 KB from the cache", path: "/small", Cache: true, hits: true,
		targets: map[string]float64{"nginx": 1.3, "varnish": 2, "varnish-nolog": 2, "haproxy": 1},
		note:    "nginx keeps its cache in files on a memory file system, which its memory figure leaves out.",
	},
	{
		name: "gzip", title: "14 KB from the cache, compressed", path: "/large", Cache: true, hits: true, Gzip: true,
		targets: map[string]float64{"varnish": 2, "varnish-nolog": 2},
		note:    "nginx and HAProxy compress on every hit, so only Varnish compares like for like.",
	},
	{
		name: "pass", title: "1 KB on a route with no cache", path: "/pass",
		targets: map[string]float64{"nginx": 1},
		note:    "Only weir adds forwarding fields and a request id, and keeps metrics by route.",
	},
	{
		name: "uncacheable", title: "1 KB marked no-store, with the cache on", path: "/pass", Cache: true,
		note: "Each server finds out from the replies that they cannot be stored.",
	},
}

func (sc scenario) String() string { return sc.name }

// encoding is both the Accept-Encoding to send and the Content-Encoding to expect.
func (sc scenario) encoding() string {
	if sc.Gzip {
		return "gzip"
	}
	return ""
}

// url is spelled as peers/keys.lua spells it, so that both reach the same cache entries.
func (sc scenario) url(addr string, id int) string {
	return fmt.Sprintf("http://%s%s?id=%d", addr, sc.path, id)
}
