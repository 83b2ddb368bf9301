package main

import (
	"context"
	"fmt"

	"github.com/tidwall/gjson"
)

// weirBroker uses weir's HTTP API, and nothing else.
type weirBroker struct {
	site site
	api  poster
}

func dialWeir(ctx context.Context, at site) (broker, error) {
	w := weirBroker{at, at.apiPoster(ctx)}
	if at.Jobs {
		return &weirJobs{weir: w, front: newPoster(ctx, at.Listen, "")}, nil
	}
	if at.Concurrency > 0 {
		return w, w.tell("/pause") // Until there is a backlog to push.
	}
	return w, nil
}

func (s site) apiPoster(ctx context.Context) poster { return newPoster(ctx, s.API, "Bearer "+secret) }

func groupPath(group int) string { return "/v1/groups/" + groupName(group) }

func (w weirBroker) stream(from *source, window int) error {
	var batch []byte
	for first, end := from.take(window); first < end; first, end = from.take(window) {
		batch = append(batch[:0], `{"messages":[`...)
		for seq := first; seq < end; seq++ {
			batch = append(append(append(batch, `{"topic":"`...), w.site.topic(seq)...), `","body":`...)
			batch = append(from.appendBody(batch, seq), `},`...)
		}
		batch = closeList(batch)
		read := func(reply []byte) error { return verifyResults(reply, end-first) }
		if err := w.api.do(call{path: "/v1/messages" + w.site.publishQuery(), body: batch, read: read}); err != nil {
			return err
		}
	}
	return nil
}

// closeList ends an object's list, whose last item has a comma after it.
func closeList(json []byte) []byte { return append(json[:len(json)-1], `]}`...) }

func verifyResults(reply []byte, want int) (err error) {
	var n int
	gjson.GetBytes(reply, "results").ForEach(func(_, result gjson.Result) bool {
		n++
		err = verifyStored(result)
		return err == nil
	})
	if err == nil && n != want {
		return fmt.Errorf("%d results for %d messages", n, want)
	}
	return err
}

func verifyStored(result gjson.Result) error {
	if result.Get("id").Str == "" || result.Get("duplicate").Bool() {
		return fmt.Errorf("a message was not stored: %s", result.Raw)
	}
	return nil
}

func readStored(reply []byte) error { return verifyStored(gjson.ParseBytes(reply)) }

// storing is the call that stores one message as its whole body.
func (w weirBroker) storing(path string, from *source, seq int) call {
	c := call{path: path, body: from.body(seq), read: readStored}
	if w.site.Keyed {
		c.key = from.key(seq)
	}
	return c
}

func (w weirBroker) publisher(from *source) (func(seq int) error, error) {
	return func(seq int) error {
		return w.api.do(w.storing("/v1/topics/"+w.site.topic(seq)+w.site.publishQuery(), from, seq))
	}, nil
}

func (w weirBroker) consume(ctx context.Context, group, window int, into *tally) error {
	return messagePulls.consume(ctx, w, groupPath(group), window, into)
}

func (w weirBroker) push(ctx context.Context) error {
	if err := w.tell("/resume"); err != nil {
		return err
	}
	<-ctx.Done()
	return w.tell("/pause")
}

// tell acts on the push group.
func (w weirBroker) tell(action string) error {
	return w.api.do(call{path: groupPath(0) + action, body: []byte("{}")})
}

func (w weirBroker) backlog(group int) (n int, err error) {
	err = w.api.do(call{path: groupPath(group), read: func(reply []byte) error {
		backlog := gjson.GetBytes(reply, "backlog")
		n = int(backlog.Int())
		if !backlog.Exists() {
			return fmt.Errorf("no backlog in %s", reply)
		}
		return nil
	}})
	return n, err
}
