package gateway

import (
	"errors"
	"net/http"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/guard"
)

// jobsPath is where clients follow their queued writes.
const jobsPath = "/_weir/jobs/"

var errNoJob = exchange.NotFound("there is no such job, or its record has been removed")

// follow answers for a queued write's Location, under the guard of the route that has taken it.
func (p *plan) follow(id string, req *exchange.Request, resp *exchange.Response) (*compiledRoute, error) {
	job, err := p.Desk.Get(id)
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Status != http.StatusNotFound {
		return nil, &exchange.Error{Status: refusal.Status, Code: "destination_unavailable", Detail: "the job's record cannot be read now", Cause: err}
	}
	if err != nil || p.followed[job.Route] == nil {
		return nil, errNoJob
	}
	route := p.followed[job.Route]
	req.Observer = route.observer
	if route.guard.HasCORS() && guard.PreflightFor(req) != "" {
		return route, route.guard.Preflight(req, resp)
	}
	if !req.IsRead() {
		return route, exchange.MethodNotAllowed("GET, HEAD")
	}
	if err := route.guard.Identify(req); err != nil {
		return route, err
	}
	if !job.IsFor(verifiedCaller(req)) {
		return route, errNoJob
	}
	answerJSON(resp, http.StatusOK, p.Desk.Await(req.Client, job, preferredWait(req.Header)).AppendBrief(nil, false))
	return route, nil
}
