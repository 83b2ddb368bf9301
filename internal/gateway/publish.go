package gateway

import (
	"net/http"

	"github.com/weirproxy/weir/internal/desk"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/rewrite"
	"github.com/weirproxy/weir/internal/template"
	"github.com/weirproxy/weir/internal/topic"
)

// A publisher answers a request by making a message of it.
type publisher struct {
	desk     *desk.Desk
	route    string
	topic    template.Template
	identity *template.Template
	fields   *rewrite.Fields
}

func (c compilation) publisher() *publisher {
	return &publisher{
		desk: c.plan.Desk, route: c.route.name, topic: c.config.Publish.MustBind(c.params), identity: c.bind(c.config.Identity),
		fields: rewrite.RequestFields(c.config.Headers.Request, c.params),
	}
}

func (p *publisher) Serve(req *exchange.Request, resp *exchange.Response) error {
	draft, err := p.draft(req)
	if err != nil {
		return err
	}
	result, err := p.desk.Publish(draft)
	if err != nil {
		return refusalToStore(err)
	}
	answerJSON(resp, result.Status(), result.AppendJSON(nil))
	return nil
}

func (p *publisher) draft(req *exchange.Request) (draft message.Draft, err error) {
	if req.IsSafe() {
		return draft, errSafeMethod
	}
	name, err := p.topicFor(req)
	if err != nil {
		return draft, err
	}
	// A stranger's delay would take up the disk, and no consumer could free it. The route may set one.
	header := append(make(exchange.Header, 0, len(req.Header)), req.Header...)
	header.Del(message.DelayField, req.Credential)
	draft = message.FromRequest(name, p.fields.Append(header[:0], header, req), req.Body.Bytes)
	draft.Publisher, draft.Claims = p.route+" "+callerOf(req, p.identity), req.Claims
	return draft, nil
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
