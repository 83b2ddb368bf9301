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
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/jobs"
	"github.com/weirproxy/weir/internal/route"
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
	Site() *backup.Site
}

// An API answers calls. It runs on package wire, where one costs half of what it does on net/http.
type API struct {
	node      Node
	bus       *bus.Bus
	jobs      *jobs.Jobs
	endpoints route.Table[endpoint]
}

type endpoint struct {
	may   rule
	serve handler
}

// Limits are what one caller may take.
var Limits = config.Clients{
	MaxHeader: 64 * config.KB, MaxConnections: 50_000,
	HeaderTimeout: 10 * time.Second, BodyTimeout: time.Minute, SendTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
}

// New returns the API of a node.
func New(node Node, b *bus.Bus, j *jobs.Jobs, metrics http.Handler) *API {
	a := &API{node: node, bus: b, jobs: j}
	handle := func(text string, may rule, serve handler) {
		var pattern route.Pattern
		if err := pattern.UnmarshalText([]byte(text)); err != nil {
			panic(err)
		}
		a.endpoints.Add(pattern, endpoint{may, serve})
	}
	handle("GET /healthz", nil, health)
	handle("GET /readyz", nil, a.readiness)
	handle("GET /metrics", operators, adapt(metrics))
	handle("GET /v1/status", operators, func(c *call) error { return c.reply(node.Status(), nil) })
	handle("POST /v1/reload", operators, a.reload)
	handle("POST /v1/purge", operators, change(func(_ string, purge client.Purge) (client.Purged, error) { return node.Purge(purge) }))
	handle("GET /v1/switches", operators, func(c *call) error { return c.reply(node.Switches(), nil) })
	handle("PUT /v1/switches/{name}", operators, change(node.Switch))
	handle("PATCH /v1/upstreams/{name}", operators, change(node.ChangeUpstream))
	handle("POST /v1/filters/{name}", operators, change(node.AddToFilter))
	handle("GET /v1/backup", operators, a.backUp)
	handle("POST /v1/restore", operators, a.restore)

	handle("POST /v1/topics/{name...}", anyToken, a.publish)
	handle("POST /v1/messages", anyToken, a.publishBatch)
	handle("GET /v1/stream", anyToken, a.stream)
	handle("GET /v1/groups", operators, func(c *call) error { return c.reply(b.Groups(), nil) })
	handle("GET /v1/groups/{name}", consumers, func(c *call) error { return c.reply(b.Group(c.name())) })
	handle("PUT /v1/groups/{name}", operators, change(b.PutGroup))
	handle("DELETE /v1/groups/{name}", operators, func(c *call) error { return c.reply(b.DeleteGroup(c.name())) })
	handle("POST /v1/groups/{name}/pause", operators, func(c *call) error { return c.reply(b.Pause(c.name(), true)) })
	handle("POST /v1/groups/{name}/resume", operators, func(c *call) error { return c.reply(b.Pause(c.name(), false)) })
	handle("POST /v1/groups/{name}/pull", consumers, a.pull)
	handle("POST /v1/groups/{name}/ack", consumers, change(a.ack))
	handle("POST /v1/groups/{name}/nack", consumers, change(a.nack))
	handle("POST /v1/groups/{name}/extend", consumers, change(a.extend))
	handle("GET /v1/groups/{name}/dead", consumers, a.dead)
	handle("POST /v1/groups/{name}/replay", operators, change(b.Replay))
	handle("POST /v1/groups/{name}/discard", operators, change(b.Discard))

	handle("POST /v1/jobs", anyToken, a.addJob)
	handle("GET /v1/jobs", operators, a.listJobs)
	handle("GET /v1/jobs/{id}", anyToken, a.getJob)
	handle("POST /v1/jobs/{id}/cancel", anyToken, a.changeJob(j.Cancel))
	handle("POST /v1/jobs/{id}/retry", operators, a.changeJob(j.Retry))
	handle("GET /v1/queues", operators, func(c *call) error { return c.reply(j.Queues(), nil) })
	handle("GET /v1/queues/{name}", consumers, func(c *call) error { return c.reply(j.Queue(c.name())) })
	handle("PUT /v1/queues/{name}", operators, change(j.PutQueue))
	handle("DELETE /v1/queues/{name}", operators, func(c *call) error { return c.reply(j.DeleteQueue(c.name(), c.by())) })
	handle("POST /v1/queues/{name}/pause", operators, func(c *call) error { return c.reply(j.Pause(c.name(), true)) })
	handle("POST /v1/queues/{name}/resume", operators, func(c *call) error { return c.reply(j.Pause(c.name(), false)) })
	handle("POST /v1/queues/{name}/pull", consumers, a.pullJobs)
	handle("POST /v1/queues/{name}/ack", consumers, a.ackJobs)
	handle("POST /v1/queues/{name}/nack", consumers, change(a.nackJobs))
	handle("POST /v1/queues/{name}/extend", consumers, change(a.extendJobs))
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
		e = endpoint{anyToken, func(c *call) error { return c.unknown(strings.Join(allowed, ", ")) }}
	}
	if err := a.authorize(c, e.may); err != nil {
		return err
	}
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
