package api

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/topic"
)

const maxBatchBody = 16 * config.MB

func publish(c *call) error {
	confirm, err := c.wantsConfirm()
	if err != nil {
		return err
	}
	name := c.name()
	if refusal := c.checkTopic(name); refusal != nil {
		return refusal
	}
	body, err := c.read(config.MaxMessage)
	if err != nil {
		return err
	}
	result := c.bus.Publish([]message.Draft{message.FromRequest(name, c.Header, body)}, confirm)[0]
	if result.Err != nil {
		return result.Err
	}
	return c.sendJSON(result.Status(), result.AppendJSON)
}

func (c *call) wantsConfirm() (bool, error) {
	if c.Query() == "" {
		return true, nil
	}
	query := c.query()
	if qos := query.Get("qos"); len(query) == 1 && slices.Contains([]string{"0", "1", "2"}, qos) {
		return qos != "0", nil
	}
	return false, errors.New("the query takes only qos, which is 0, 1 or 2")
}

// checkTopic refuses one that the call's token may not publish on.
func (c *call) checkTopic(name string) *client.Error {
	if c.grant == nil {
		return nil
	}
	if err := topic.Check(name); err != nil {
		return problem.New(http.StatusBadRequest, "%v", err)
	}
	if !c.grant.Publish.Matches(name) {
		return problem.New(http.StatusForbidden, "the token may not publish on %s", name)
	}
	return nil
}

func publishBatch(c *call) error {
	confirm, err := c.wantsConfirm()
	if err != nil {
		return err
	}
	if c.grant != nil && len(c.grant.Publish) == 0 {
		return problem.New(http.StatusForbidden, "the token may not publish")
	}
	body, err := c.read(maxBatchBody)
	if err != nil {
		return err
	}
	var batch client.Batch
	if err := unmarshal(body, &batch); err != nil {
		return err
	}
	if batch.Messages == nil || len(batch.Messages) > client.MaxBatch {
		return fmt.Errorf("messages: list up to %d", client.MaxBatch)
	}
	drafts := make([]message.Draft, len(batch.Messages))
	trace := c.Header.Trace()
	for i, p := range batch.Messages {
		drafts[i] = c.draftOf(p)
		drafts[i].Header.AddTrace(trace)
	}
	results := c.bus.Publish(drafts, confirm)
	isLater := func(r bus.Result) bool { return r.Status() == http.StatusServiceUnavailable }
	if i := slices.IndexFunc(results, isLater); i >= 0 {
		if !slices.ContainsFunc(results, func(r bus.Result) bool { return !isLater(r) }) {
			return results[i].Err
		}
		c.resp.Header.Set("Retry-After", "1")
	}
	return c.sendJSON(http.StatusOK, func(b []byte) []byte {
		return append(appendList(append(b, `{"results":`...), results, bus.Result.AppendJSON), '}')
	})
}

func (c *call) draftOf(p client.Publication) message.Draft {
	d := message.Draft{Topic: p.Topic, Key: p.Key, Body: p.Body, IdempotencyKey: p.IdempotencyKey, Delay: string(p.Delay), Refusal: c.checkTopic(p.Topic)}
	d.Parsed = p.Body != nil && p.BodyBase64 == nil
	if p.BodyBase64 != nil {
		d.Body = p.BodyBase64
		if p.Body != nil && string(p.Body) != "null" {
			d.Refusal = problem.New(http.StatusBadRequest, "a message has body or body_base64, not both")
		}
	}
	if len(p.Headers) > 0 {
		for _, name := range slices.Sorted(maps.Keys(p.Headers)) {
			d.Header.Add(name, p.Headers[name])
		}
	}
	return d
}
