package desk

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/relay"
)

// An office is the desk on the node that owns the bus, as the cluster sees it.
type office struct{ *Desk }

// ackWait is how long an owner who leaves waits for the acks of what has been pulled, which the next would refuse.
const ackWait = time.Second

func (o office) Close(ctx context.Context) {
	w := o.here.Load()
	w.quiesce(ctx)
	for end := time.Now().Add(ackWait); w.hasLeases() && time.Now().Before(end); {
		if !clock.Sleep(ctx, ackWait/50, nil) {
			break
		}
	}
	o.closeWorks(ackWait / 20)
}

func (w *Works) hasLeases() bool {
	return slices.ContainsFunc(w.Bus.Groups().Groups, func(g client.Group) bool { return g.InFlight > 0 }) ||
		slices.ContainsFunc(w.Jobs.Queues().Queues, func(q client.Queue) bool { return q.InFlight > 0 })
}

// Serve implements [cluster.Office].
func (o office) Serve(caller exchange.Client, call relay.Parcel) (reply relay.Parcel, taken bool) {
	w := o.Here()
	if w == nil {
		return reply, false
	}
	a, body, err := o.answer(w, caller, call)
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		a.Err = refusal
	} else if err != nil {
		a.Err = problem.New(http.StatusBadRequest, "%v", err)
	}
	head, _ := encoding.Marshal(a) // all that is in it encodes
	return relay.Parcel{Head: head, Body: body}, true
}

func (o office) answer(w *Works, caller exchange.Client, call relay.Parcel) (a answer, body exchange.Body, err error) {
	defer exchange.Recover(&err)
	var q question
	if err := decoding.Unmarshal(call.Head, &q); err != nil {
		return a, body, problem.Unavailable(err)
	}
	if q.Request != nil {
		var resp exchange.Response
		o.forwarded(w, caller, q.Request, call.Body, &resp)
		return answer{Status: resp.Status, Header: resp.Header}, resp.Body, nil
	}
	serve := procedures[q.Procedure]
	if serve == nil {
		return a, body, problem.Unavailable(fmt.Errorf("the node that runs the bus is too old to know %q", q.Procedure))
	}
	body, err = serve(w, caller, call.Body)
	return a, body, err
}
