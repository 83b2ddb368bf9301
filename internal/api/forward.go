package api

import (
	"reflect"
	"slices"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/desk"
	"github.com/weirproxy/weir/internal/exchange"
)

// forward has the node that runs the bus answer a call. Tokens are each node's own, so it is told what this one may do.
func (a *API) forward(c *call) error {
	req := &desk.Request{
		Method: c.Method, Target: c.Target, IP: c.IP,
		Header: slices.DeleteFunc(slices.Clone(c.Header), func(f exchange.Field) bool { return f.Is("Authorization") }),
	}
	if c.grant != nil {
		req.Grant = new(*c.grant)
		req.Grant.Token = ""
	}
	body := c.Body
	if body.Stream != nil && body.Length >= 0 && body.Length <= int64(maxBatchBody) { // which saves the owner asking for each piece of it
		whole, err := c.read(maxBatchBody)
		if body = exchange.Whole(whole); err != nil {
			return err
		}
	}
	return a.node.Desk().Forward(vouched{c.Client, a, c, c.grant}, req, body, c.resp)
}

// A vouched client counts as gone once a reload has changed what its token may do.
type vouched struct {
	exchange.Client
	api   *API
	call  *call
	grant *config.Grant
}

func (v vouched) Gone() bool {
	return v.Client.Gone() || v.api.identify(v.call) != nil || !reflect.DeepEqual(v.call.grant, v.grant)
}

// Forwarded is the [desk.Service] for the calls that other nodes forward.
func (a *API) Forwarded(w *desk.Works, caller exchange.Client, req *desk.Request, body exchange.Body, resp *exchange.Response) {
	c := &call{
		Request: &exchange.Request{Method: req.Method, Target: req.Target, IP: req.IP, Header: req.Header, Body: body, Client: caller},
		resp:    resp, grant: req.Grant, bus: w.Bus, jobs: w.Jobs, forwarded: true,
	}
	if err := a.serve(c); err != nil {
		c.fail(err)
	}
}
