package desk

import (
	"errors"
	"fmt"
	"math"
	"net/http"

	"github.com/fxamacker/cbor/v2"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/relay"
)

// Nodes speak CBOR. Unlike JSON it keeps text that is not UTF-8, and its named fields let versions differ.
var (
	encoding, _ = cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode()
	decoding, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode()
)

// A Request is a call to the API, which the node that has got it has authorized.
type Request struct {
	Method, Target, IP string
	Header             exchange.Header
	// Grant is nil for the operators' token.
	Grant *config.Grant
}

// A Service answers a Request on the owner.
type Service func(w *Works, caller exchange.Client, req *Request, body exchange.Body, resp *exchange.Response)

// A question is the head of a call to the owner: a procedure with its arguments in the body, or else a request.
type question struct {
	Procedure string   `cbor:",omitempty"`
	Request   *Request `cbor:",omitempty"`
}

// An answer is the head of the owner's reply.
type answer struct {
	Status int             `cbor:",omitempty"`
	Header exchange.Header `cbor:",omitempty"`
	Err    *client.Error   `cbor:",omitempty"`
}

func (d *Desk) ask(caller exchange.Client, q question, body exchange.Body) (a answer, _ exchange.Body, err error) {
	if d.member == nil {
		return a, exchange.Body{}, problem.ErrStopping
	}
	head, _ := encoding.Marshal(q) // all that is in it encodes
	reply, err := d.member.Call(caller, relay.Parcel{Head: head, Body: body})
	if err == nil {
		err = decoding.Unmarshal(reply.Head, &a)
	}
	if err != nil {
		a.Err = problem.Unavailable(err)
	}
	if a.Err != nil {
		reply.Body.Discard()
		return a, exchange.Body{}, a.Err
	}
	return a, reply.Body, nil
}

// Forward has the owner answer a call to the API.
func (d *Desk) Forward(caller exchange.Client, req *Request, body exchange.Body, resp *exchange.Response) error {
	a, reply, err := d.ask(caller, question{Request: req}, body)
	resp.Status = a.Status
	resp.Header = append(resp.Header, a.Header...)
	resp.Body = reply
	return err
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

// A procedure runs on the works.
type procedure[Args, Result any] struct {
	name string
	run  func(*Works, exchange.Client, Args) (Result, error)
}

// procedures is filled as they are defined, and does not change after.
var procedures = map[string]func(*Works, exchange.Client, exchange.Body) (exchange.Body, error){}

func define[Args, Result any](name string, run func(*Works, exchange.Client, Args) (Result, error)) procedure[Args, Result] {
	procedures[name] = func(w *Works, caller exchange.Client, body exchange.Body) (exchange.Body, error) {
		args, err := unpack[Args](body)
		if err != nil {
			return exchange.Body{}, err
		}
		result, err := run(w, caller, args)
		return pack(result), err
	}
	return procedure[Args, Result]{name, run}
}

func (p procedure[Args, Result]) call(d *Desk, caller exchange.Client, args Args) (result Result, err error) {
	if w := d.Here(); w != nil {
		return p.run(w, caller, args)
	}
	_, body, err := d.ask(caller, question{Procedure: p.name}, pack(args))
	if err != nil {
		return result, err
	}
	return unpack[Result](body)
}

func pack(value any) exchange.Body {
	data, _ := encoding.Marshal(value) // all that procedures take and give encodes
	return exchange.Whole(data)
}

func unpack[T any](body exchange.Body) (value T, err error) {
	if err = body.Gather(nil, math.MaxInt32); err == nil {
		err = decoding.Unmarshal(body.Bytes, &value)
	}
	if err != nil {
		return value, problem.Unavailable(err)
	}
	return value, nil
}
