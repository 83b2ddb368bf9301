// Package api serves the HTTP API of operators, publishers and consumers.
package api

import (
	"net/http"
	"strings"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/backup"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/dashboard"
	"github.com/weirproxy/weir/internal/desk"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/problem"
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
	endpoints route.Table[*endpoint]
	described []*endpoint // all but the dashboard's files
}

// Limits are what one caller may take.
var Limits = config.Clients{
	MaxHeader: 64 * config.KB, MaxConnections: 50_000,
	HeaderTimeout: 10 * time.Second, BodyTimeout: time.Minute, SendTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
}

// New returns the API of a node.
func New(node Node, metrics http.Handler) *API {
	a := &API{node: node}
	pages := operation{serve: adapt(dashboard.Handler())}
	a.route(&endpoint{pattern: "GET /{$}", operation: pages})
	a.route(&endpoint{pattern: "GET /assets/{name...}", operation: pages})
	a.addNodeCalls(metrics)
	a.addMessageCalls()
	a.addJobCalls()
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
		e = &endpoint{may: anyToken}
		e.serve = func(c *call) error { return c.unknown(strings.Join(allowed, ", ")) }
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
		return problem.New(http.StatusNotFound, "the API has no such call")
	}
	c.resp.Header.Add("Allow", allowed)
	return problem.New(http.StatusMethodNotAllowed, "%s takes %s", c.Path(), allowed)
}

type health struct {
	Status string `json:"status"`
}

func liveness(*call) (health, error) { return health{"ok"}, nil }

func (a *API) readiness(c *call) (health, error) {
	if !a.node.Ready() {
		return health{}, problem.New(http.StatusServiceUnavailable, "the node is starting or stopping")
	}
	return liveness(c)
}

func (a *API) reload(*call) (client.Reloaded, error) {
	reloaded, err := a.node.Reload()
	if err != nil {
		err = &client.Error{
			Status: http.StatusUnprocessableEntity, Detail: "the configuration was refused; the old one still runs", Errors: strings.Split(err.Error(), "\n"),
		}
	}
	return reloaded, err
}

func (a *API) explain(c *call, _ string, q client.Question) (client.Explanation, error) {
	return a.node.Explain(c.Client, q)
}
