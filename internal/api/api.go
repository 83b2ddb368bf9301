// Package api serves the HTTP API of operators, publishers and consumers.
package api

import (
	"net/http"
	"strings"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/backup"
	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/dashboard"
	"github.com/weirproxy/weir/internal/desk"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/jobs"
	"github.com/weirproxy/weir/internal/route"
)

// A Node is what the API acts on.
type Node interface {
	Desk() *desk.Desk
	Site() *backup.Site
	Tokens() Tokens
	Ready() bool
	Status() client.Status
	Explain(exchange.Client, client.Question) (client.Explanation, error)
	Reload() (client.Reloaded, error)
	Purge(client.Purge) (client.Purged, error)
	ChangeUpstream(name string, change client.UpstreamChange) (client.UpstreamStatus, error)
	AddToFilter(name string, change client.FilterChange) (client.FilterAdded, error)
	Switches() client.Switches
	Switch(route string, to client.Switch) (client.SwitchStatus, error)
}

// An API answers calls. It runs on package wire, where one costs half of what it does on net/http.
type API struct {
	node      Node
	endpoints route.Table[endpoint]
}

type endpoint struct {
	may   rule
	serve handler
	// owners says that the call is for the node that runs the bus.
	owners bool
}

// Limits are what one caller may take.
var Limits = config.Clients{
	MaxHeader: 64 * config.KB, MaxConnections: 50_000,
	HeaderTimeout: 10 * time.Second, BodyTimeout: time.Minute, SendTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
}

// New returns the API of a node.
func New(node Node, metrics http.Handler) *API {
	a := &API{node: node}
	owners := false
	handle := func(text string, may rule, serve handler) {
		var pattern route.Pattern
		if err := pattern.UnmarshalText([]byte(text)); err != nil {
			panic(err)
		}
		a.endpoints.Add(pattern, endpoint{may, serve, owners})
	}
	pages := adapt(dashboard.Handler())
	handle("GET /{$}", nil, pages)
	handle("GET /assets/{name...}", nil, pages)
	handle("GET /healthz", nil, health)
	handle("GET /readyz", nil, a.readiness)
	handle("GET /metrics", operators, adapt(metrics))
	handle("GET /v1/status", operators, func(c *call) error { return c.reply(node.Status(), nil) })
	handle("GET /debug/pprof/{name...}", operators, adapt(profiles()))
	handle("POST /v1/explain", operators, changeOf(func(c *call) exchange.Client { return c.Client },
		func(caller exchange.Client, _ string, q client.Question) (client.Explanation, error) {
			return node.Explain(caller, q)
		}))
	handle("POST /v1/reload", operators, a.reload)
	handle("POST /v1/purge", operators, change(func(_ string, purge client.Purge) (client.Purged, error) { return node.Purge(purge) }))
	handle("GET /v1/switches", operators, func(c *call) error { return c.reply(node.Switches(), nil) })
	handle("PUT /v1/switches/{name}", operators, change(node.Switch))
	handle("PATCH /v1/upstreams/{name}", operators, change(node.ChangeUpstream))
	handle("POST /v1/filters/{name}", operators, change(node.AddToFilter))

	owners = true
	handle("GET /v1/backup", operators, a.backUp)
	handle("POST /v1/restore", operators, a.restore)

	handle("POST /v1/topics/{name...}", anyToken, publish)
	handle("POST /v1/messages", anyToken, publishBatch)
	handle("GET /v1/stream", anyToken, a.stream)
	handle("GET /v1/groups", operators, func(c *call) error { return c.reply(c.bus.Groups(), nil) })
	handle("GET /v1/groups/{name}", consumers, func(c *call) error { return c.reply(c.bus.Group(c.name())) })
	handle("PUT /v1/groups/{name}", operators, changeBus((*bus.Bus).PutGroup))
	handle("DELETE /v1/groups/{name}", operators, func(c *call) error { return c.reply(c.bus.DeleteGroup(c.name())) })
	handle("POST /v1/groups/{name}/pause", operators, func(c *call) error { return c.reply(c.bus.Pause(c.name(), true)) })
	handle("POST /v1/groups/{name}/resume", operators, func(c *call) error { return c.reply(c.bus.Pause(c.name(), false)) })
	handle("POST /v1/groups/{name}/pull", consumers, pull)
	handle("POST /v1/groups/{name}/ack", consumers, changeBus(ack))
	handle("POST /v1/groups/{name}/nack", consumers, changeBus(nack))
	handle("POST /v1/groups/{name}/extend", consumers, changeBus(extend))
	handle("GET /v1/groups/{name}/dead", consumers, dead)
	handle("POST /v1/groups/{name}/replay", operators, changeBus((*bus.Bus).Replay))
	handle("POST /v1/groups/{name}/discard", operators, changeBus((*bus.Bus).Discard))

	handle("POST /v1/jobs", anyToken, addJob)
	handle("GET /v1/jobs", operators, listJobs)
	handle("GET /v1/jobs/{id}", anyToken, getJob)
	handle("POST /v1/jobs/{id}/cancel", anyToken, changeJob((*jobs.Jobs).Cancel))
	handle("POST /v1/jobs/{id}/retry", operators, changeJob((*jobs.Jobs).Retry))
	handle("GET /v1/queues", operators, func(c *call) error { return c.reply(c.jobs.Queues(), nil) })
	handle("GET /v1/queues/{name}", consumers, func(c *call) error { return c.reply(c.jobs.Queue(c.name())) })
	handle("PUT /v1/queues/{name}", operators, changeJobs((*jobs.Jobs).PutQueue))
	handle("DELETE /v1/queues/{name}", operators, func(c *call) error { return c.reply(c.jobs.DeleteQueue(c.name(), c.by())) })
	handle("POST /v1/queues/{name}/pause", operators, func(c *call) error { return c.reply(c.jobs.Pause(c.name(), true)) })
	handle("POST /v1/queues/{name}/resume", operators, func(c *call) error { return c.reply(c.jobs.Pause(c.name(), false)) })
	handle("POST /v1/queues/{name}/pull", consumers, pullJobs)
	handle("POST /v1/queues/{name}/ack", consumers, ackJobs)
	handle("POST /v1/queues/{name}/nack", consumers, changeJobs(nackJobs))
	handle("POST /v1/queues/{name}/extend", consumers, changeJobs(extendJobs))
	return a
}

// Handle answers a call.
func (a *API) Handle(req *exchange.Request, resp *exchange.Response) {
	c := begin(req, resp)
	if err := a.serve(c); err != nil {
		c.fail(err)
	}
}

// Reject answers a call that could not be read.
func (*API) Reject(req *exchange.Request, resp *exchange.Response, err error) {
	begin(req, resp).fail(err)
}

func (a *API) serve(c *call) (err error) {
	defer exchange.Recover(&err)
	if err := route.CheckPath(c.Path()); err != nil {
		return err
	}
	e, found, allowed := a.endpoints.Match(c.Request)
	if !found {
		e = endpoint{may: anyToken, serve: func(c *call) error { return c.unknown(strings.Join(allowed, ", ")) }}
	}
	if c.forwarded {
		return e.serve(c)
	}
	if err := a.authorize(c, e.may); err != nil {
		return err
	}
	if !e.owners {
		return e.serve(c)
	}
	w := a.node.Desk().Here()
	if w == nil {
		return a.forward(c)
	}
	c.bus, c.jobs = w.Bus, w.Jobs
	return e.serve(c)
}

func (c *call) unknown(allowed string) error {
	if allowed == "" {
		return refuse(http.StatusNotFound, "the API has no such call")
	}
	c.resp.Header.Add("Allow", allowed)
	return refuse(http.StatusMethodNotAllowed, "%s takes %s", c.Path(), allowed)
}

func health(c *call) error { return c.reply(map[string]string{"status": "ok"}, nil) }

func (a *API) readiness(c *call) error {
	if !a.node.Ready() {
		return refuse(http.StatusServiceUnavailable, "the node is starting or stopping")
	}
	return health(c)
}

func (a *API) reload(c *call) error {
	reloaded, err := a.node.Reload()
	if err != nil {
		return &client.Error{
			Status: http.StatusUnprocessableEntity, Detail: "the configuration was refused; the old one still runs", Errors: strings.Split(err.Error(), "\n"),
		}
	}
	return c.reply(reloaded, nil)
}
