package gateway

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/desk"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/jobs"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/rewrite"
	"github.com/weirproxy/weir/internal/template"
)

// An enqueuer answers a request by making a job of it.
type enqueuer struct {
	desk                  *desk.Desk
	invalidate            func(*exchange.Request, *exchange.Response)
	route                 string
	config                *config.Route
	identity, unique, key *template.Template
	target                *rewrite.Target
	fields                *rewrite.Fields
}

func (c compilation) enqueuer() *enqueuer {
	cfg := c.config
	return &enqueuer{
		desk: c.plan.Desk, invalidate: func(req *exchange.Request, resp *exchange.Response) { c.store.Invalidate(req, resp, c.plan.withKeyed) },
		route: c.route.name, config: cfg, identity: c.bind(cfg.Identity), unique: c.bind(cfg.Job.Unique), key: c.bind(cfg.Job.Key),
		target: rewrite.NewTarget(cfg.Path, c.route.pattern, c.params), fields: rewrite.RequestFields(cfg.Headers.Request, c.params),
	}
}

func (e *enqueuer) Serve(req *exchange.Request, resp *exchange.Response) error {
	order, err := e.order(req)
	if err != nil {
		return err
	}
	job, repeat, err := e.desk.Add(order)
	if err != nil {
		return refusalToStore(err)
	}
	wait := preferredWait(req.Header)
	job = e.desk.Await(req.Client, job, wait)
	if wait > 0 && job.Reply() != nil {
		// The caller's next read may be here before the news from the node that has made the write.
		relay(job, resp)
		if !repeat && resp.Status < http.StatusBadRequest && e.desk.Here() == nil {
			e.invalidate(req, resp)
		}
		resp.Header.Set("Preference-Applied", "wait="+strconv.Itoa(int(wait.Seconds())))
		return nil
	}
	answerJSON(resp, http.StatusAccepted, job.AppendBrief(nil, repeat))
	resp.Header.Add("Location", jobsPath+job.Name())
	return nil
}

func (e *enqueuer) order(req *exchange.Request) (o jobs.Order, err error) {
	if req.IsSafe() {
		return o, errSafeMethod
	}
	if valid := e.config.Job.Valid; valid.IsSet() {
		if holds, _ := valid.Holds(template.Subject{Header: req.Header, Body: req.Body.Bytes}); !holds { // as of one that it fails on
			return o, exchange.Refuse(http.StatusUnprocessableEntity, "the request does not meet the route's rule: %s", valid)
		}
	}
	o = jobs.Order{
		Queue: e.config.Queue, Route: e.route, By: "route " + e.route, Priority: e.config.Job.Priority,
		IdempotencyKey: message.IdempotencyKeyIn(req.Header), Caller: callerOf(req, e.identity), Owner: verifiedCaller(req),
	}
	if o.Unique, err = soleValues(e.unique, req); err != nil {
		return o, err
	}
	if _, err = soleValues(e.key, req); err != nil {
		return o, err
	} else if e.key != nil {
		o.Key = strings.Clone(e.key.Expand(req))
	}
	o.Write = &jobs.Write{Method: req.Method, Host: req.Host, Asked: req.Target, Body: req.Body.Bytes, Claims: req.Claims}
	o.Write.Header = slices.DeleteFunc(e.fields.Append(make(exchange.Header, 0, len(req.Header)), req.Header, req), func(f exchange.Field) bool {
		return f.IsIdentity() || f.IsAny("Accept-Encoding", "Expect", "Trailer") // the reply is kept as it comes, and should be readable
	})
	o.Trace = o.Write.Header.Trace()
	o.Write.Target, err = e.target.For(req)
	return o, err
}

// soleValues returns those of a template's references. Were one given twice, the backend might read the other.
func soleValues(t *template.Template, req *exchange.Request) (values []string, err error) {
	if t == nil {
		return nil, nil
	}
	values = []string{}
	for _, ref := range t.Refs() {
		given := slices.Compact(slices.Collect(ref.Values(req)))
		if len(given) != 1 || given[0] == "" {
			return nil, exchange.Refuse(http.StatusBadRequest, "the request must have one value for %s", ref)
		}
		values = append(values, given[0])
	}
	return values, nil
}

// preferredWait reads Prefer: wait=N (RFC 7240, 4.3).
func preferredWait(header exchange.Header) time.Duration {
	for preference := range header.List("Prefer") {
		preference, _, _ = strings.Cut(preference, ";")
		if name, value, _ := strings.Cut(preference, "="); strings.EqualFold(exchange.Trim(name), "wait") {
			seconds, _ := strconv.ParseUint(strings.Trim(value, "\" \t"), 10, 16) // what is not understood is ignored
			return min(time.Duration(seconds)*time.Second, config.MaxWait)
		}
	}
	return 0
}

// relay answers with the backend's own reply, or with a worker's result.
func relay(job *jobs.Job, resp *exchange.Response) {
	reply := job.Reply()
	if reply.Status == 0 {
		answerJSON(resp, http.StatusOK, slices.Clip(reply.Body))
	} else {
		resp.Status, resp.Header, resp.Body = reply.Status, append(resp.Header, reply.Header...), exchange.Whole(reply.Body)
	}
	resp.Header.Set("Weir-Job", jobsPath+job.Name())
}
