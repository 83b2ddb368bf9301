package gateway

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/rewrite"
	"github.com/weirproxy/weir/internal/template"
	"github.com/weirproxy/weir/internal/topic"
)

// A publisher answers a request by making a message of it.
type publisher struct {
	bus      *bus.Bus
	route    string
	topic    template.Template
	identity *template.Template
	fields   *rewrite.Fields
}

func (c compilation) publisher() *publisher {
	p := &publisher{
		bus: c.plan.Bus, route: c.route.name, topic: c.config.Publish.MustBind(c.params), fields: rewrite.RequestFields(c.config.Headers.Request, c.params),
	}
	if c.config.Identity != nil {
		p.identity = new(c.config.Identity.MustBind(c.params))
	}
	return p
}

func (p *publisher) Serve(req *exchange.Request, resp *exchange.Response) error {
	if req.IsSafe() {
		return exchange.MethodNotAllowed("POST, PUT, PATCH, DELETE")
	}
	name, err := p.topicFor(req)
	if err != nil {
		return err
	}
	// A stranger's delay would take up the disk, and no consumer could free it. The route may set one.
	header := append(make(exchange.Header, 0, len(req.Header)), req.Header...)
	header.Del(message.DelayField, req.Credential)
	draft := message.FromRequest(name, p.fields.Append(header[:0], header, req).Clone(), bytes.Clone(req.Body.Bytes))
	draft.Publisher, draft.Claims = p.route+" "+p.identityOf(req), req.Claims

	result := p.bus.Publish(context.Background(), []message.Draft{draft}, true)[0]
	switch {
	case result.Status() == http.StatusServiceUnavailable: // for reasons that are no business of a client's
		return &exchange.Error{
			Status: result.Status(), Code: "destination_unavailable", Cause: errors.New(result.Err.Detail),
			Detail: "the message is not confirmed; try again, with the same Idempotency-Key",
		}
	case result.Err != nil:
		return exchange.Refuse(result.Status(), "%s", result.Err.Detail)
	}
	resp.Status, resp.Body = result.Status(), exchange.Whole(append(result.AppendJSON(nil), '\n'))
	resp.Header.Add("Content-Type", "application/json")
	resp.Header.Add("Cache-Control", "no-store")
	return nil
}

// topicFor lets no value add a word to the topic, or leave one out.
func (p *publisher) topicFor(req *exchange.Request) (name string, err error) {
	name = string(p.topic.Append(nil, func(ref template.Ref) string {
		value := ref.First(req)
		if !topic.IsWord(value) {
			err = exchange.Refuse(http.StatusBadRequest, "%s must be one word of letters, digits, _ and -", ref)
		}
		return value
	}))
	return name, err
}

// identityOf returns whose Idempotency-Key a request's is, so that nobody's can make another's message a duplicate.
func (p *publisher) identityOf(req *exchange.Request) string {
	if p.identity != nil && !p.identity.Lacks(req) {
		return "identity " + p.identity.Expand(req)
	}
	if subject := (template.Ref{Source: template.JWT, Name: "sub"}).First(req); subject != "" {
		return "subject " + subject
	}
	credential := cmp.Or(req.Header.Get(req.Credential), req.Header.Get("Authorization"))
	return "credential " + cmp.Or(credential, strings.Join(slices.Collect(req.Header.Values("Cookie")), "; "))
}
