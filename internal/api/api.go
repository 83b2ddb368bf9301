// Package api serves the HTTP API of operators, publishers and consumers.
package api

import (
	"net/http"
	"strings"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/bus"
)

// A Node is what the API acts on.
type Node interface {
	Tokens() Tokens
	Ready() bool
	Status() client.Status
	Reload() (client.Reloaded, error)
	Purge(client.Purge) (client.Purged, error)
	ChangeUpstream(name string, change client.UpstreamChange) (client.UpstreamStatus, error)
	AddToFilter(name string, change client.FilterChange) (client.FilterAdded, error)
	Switches() client.Switches
	Switch(route string, to client.Switch) (client.SwitchStatus, error)
}

type api struct {
	node Node
	bus  *bus.Bus
}

// Handler returns the API of a node.
func Handler(node Node, b *bus.Bus, metrics http.Handler) http.Handler {
	a := api{node, b}
	mux, methods := http.NewServeMux(), map[string][]string{}
	handle := func(pattern string, may rule, h handler) {
		mux.HandleFunc(pattern, a.guard(may, h))
		method, path, _ := strings.Cut(pattern, " ")
		methods[path] = append(methods[path], method)
	}
	mux.HandleFunc("GET /healthz", a.health)
	mux.HandleFunc("GET /readyz", a.readiness)
	methods["/healthz"], methods["/readyz"] = []string{http.MethodGet}, []string{http.MethodGet}
	handle("GET /metrics", operators, func(c call) error {
		metrics.ServeHTTP(c.ResponseWriter, c.Request)
		return nil
	})
	handle("GET /v1/status", operators, func(c call) error { return c.reply(node.Status(), nil) })
	handle("POST /v1/reload", operators, a.reload)
	handle("POST /v1/purge", operators, change(func(_ string, purge client.Purge) (client.Purged, error) { return node.Purge(purge) }))
	handle("GET /v1/switches", operators, func(c call) error { return c.reply(node.Switches(), nil) })
	handle("PUT /v1/switches/{name}", operators, change(node.Switch))
	handle("PATCH /v1/upstreams/{name}", operators, change(node.ChangeUpstream))
	handle("POST /v1/filters/{name}", operators, change(node.AddToFilter))

	handle("POST /v1/topics/{name...}", anyToken, a.publish)
	handle("POST /v1/messages", anyToken, a.publishBatch)
	handle("GET /v1/stream", anyToken, a.stream)
	handle("GET /v1/groups", operators, func(c call) error { return c.reply(b.Groups(), nil) })
	handle("GET /v1/groups/{name}", consumers, func(c call) error { return c.reply(b.Group(c.name())) })
	handle("PUT /v1/groups/{name}", operators, change(b.PutGroup))
	handle("DELETE /v1/groups/{name}", operators, func(c call) error { return c.reply(b.DeleteGroup(c.name())) })
	handle("POST /v1/groups/{name}/pause", operators, func(c call) error { return c.reply(b.Pause(c.name(), true)) })
	handle("POST /v1/groups/{name}/resume", operators, func(c call) error { return c.reply(b.Pause(c.name(), false)) })
	handle("POST /v1/groups/{name}/pull", consumers, a.pull)
	handle("POST /v1/groups/{name}/ack", consumers, change(a.ack))
	handle("POST /v1/groups/{name}/nack", consumers, change(a.nack))
	handle("POST /v1/groups/{name}/extend", consumers, change(a.extend))
	handle("GET /v1/groups/{name}/dead", consumers, a.dead)
	handle("POST /v1/groups/{name}/replay", operators, takeDead(b.Replay))
	handle("POST /v1/groups/{name}/discard", operators, takeDead(b.Discard))

	for path, allowed := range methods {
		mux.HandleFunc(path, a.guard(anyToken, func(c call) error {
			c.ResponseWriter.Header().Set("Allow", strings.Join(allowed, ", "))
			return refuse(http.StatusMethodNotAllowed, "%s takes %s", c.URL.Path, strings.Join(allowed, ", "))
		}))
	}
	mux.HandleFunc("/", a.guard(anyToken, func(call) error { return refuse(http.StatusNotFound, "the API has no such call") }))
	return mux
}

func (a api) health(w http.ResponseWriter, r *http.Request) {
	_ = call{ResponseWriter: w, Request: r}.reply(map[string]string{"status": "ok"}, nil) // which fails only with an error
}

func (a api) readiness(w http.ResponseWriter, r *http.Request) {
	if !a.node.Ready() {
		call{ResponseWriter: w, Request: r}.fail(refuse(http.StatusServiceUnavailable, "the node is starting or stopping"))
		return
	}
	a.health(w, r)
}

func (a api) reload(c call) error {
	reloaded, err := a.node.Reload()
	if err != nil {
		return &client.Error{
			Status: http.StatusUnprocessableEntity, Detail: "the configuration was refused; the old one still runs", Errors: strings.Split(err.Error(), "\n"),
		}
	}
	return c.reply(reloaded, nil)
}
