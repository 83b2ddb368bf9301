package api

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/desk"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/problem"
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
		body = exchange.Whole(whole)
		if err != nil {
			return err
		}
	}
	err := a.node.Desk().Forward(vouched{c.Client, a, c, c.grant}, req, body, c.resp)
	if path, isPull := strings.CutSuffix(c.Path(), "/pull"); isPull && err == nil && c.resp.Status == http.StatusOK {
		return a.watchPull(c, req, path)
	}
	return err
}

// watchPull gives back what a pull has leased, if its reply cannot be sent.
func (a *API) watchPull(c *call, pull *desk.Request, path string) error {
	if err := c.resp.Body.Gather(nil, math.MaxInt32); err != nil {
		c.resp.Discard()
		return problem.Unavailable(err)
	}
	reply := c.resp.Body.Bytes
	c.unsent = func() {
		nack := &desk.Request{Method: http.MethodPost, Target: path + "/nack", Grant: pull.Grant}
		body := fmt.Appendf(nil, `{"untried":true,"receipts":%s}`, gjson.GetBytes(reply, "*s.#.receipt").Raw) // of messages, or of jobs
		var resp exchange.Response
		_ = a.node.Desk().Forward(exchange.Until{Context: context.Background()}, nack, exchange.Whole(body), &resp) // or else the leases run out
		resp.Body.Discard()
	}
	return nil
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
