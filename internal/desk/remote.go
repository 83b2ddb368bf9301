package desk

import (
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
