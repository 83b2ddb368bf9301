package jobs

import (
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/pack"
	"github.com/weirproxy/weir/internal/push"
)

// A Write is a client's request, which is the payload of its job.
type Write struct {
	Method, Host string
	// Target is what the backend is asked for, and Asked what the client has.
	Target, Asked string
	Header        exchange.Header
	Body          []byte
	Claims        string
}

func (w *Write) encode() []byte {
	b := make(pack.Writer, 0, 100+len(w.Target)+len(w.Asked)+w.Header.Size()+2*len(w.Header)+len(w.Body)+len(w.Claims))
	for _, text := range []string{w.Method, w.Host, w.Target, w.Asked, w.Claims} {
		b.String(text)
	}
	message.WriteHeader(&b, w.Header)
	b.Bytes(w.Body)
	return b
}

func decodeWrite(stored []byte) *Write {
	r := &pack.Reader{Rest: stored}
	return &Write{
		Method: r.Borrowed(), Host: r.Borrowed(), Target: r.Borrowed(), Asked: r.Borrowed(), Claims: r.Borrowed(), Header: message.ReadHeader(r), Body: r.Bytes(),
	}
}

func appendRequestLine(b []byte, method, path string) []byte {
	return message.AppendString(append(message.AppendString(append(b, `{"method":`...), method), `,"path":`...), path)
}

// shown leaves out all that may hold a credential.
func (w *Write) shown() []byte {
	path, _, _ := strings.Cut(w.Target, "?")
	return append(appendRequestLine(nil, w.Method, path), '}')
}

// appendJSON appends the request as a worker gets it.
func (w *Write) appendJSON(b []byte) []byte {
	header := append(exchange.Header{{Name: "Host", Value: w.Host}}, w.Header...)
	b = message.AppendContent(append(appendRequestLine(b, w.Method, w.Target), ','), header, message.BodyOf(w.Body))
	if w.Claims != "" {
		b = append(append(b, `,"claims":`...), w.Claims...)
	}
	return append(b, '}')
}

func (w *Write) request() *exchange.Request {
	req := &exchange.Request{Method: w.Method, Host: w.Host, Target: w.Target, Header: w.Header, Body: exchange.Whole(w.Body)}
	if w.Claims != "" {
		req.Header.Add(message.IdentityField, string(message.OneLine([]byte(w.Claims))))
	}
	return req
}

// A Result is what a job has come to: JSON in Body, or if it has a Status the reply to a queued write.
type Result struct {
	Status int
	Header exchange.Header
	Body   []byte
	// Lost says that the reply's body was too large or cut short.
	Lost bool
}

// resultOf returns the result of a push, which may be nil.
func resultOf(reply *push.Reply, isWrite bool) *Result {
	switch {
	case reply == nil:
		return nil
	case isWrite:
		return &Result{reply.Status, reply.Header, reply.Body, reply.Body == nil}
	case len(reply.Body) == 0 || !utf8.Valid(reply.Body):
		return nil
	case message.BodyOf(reply.Body).IsJSON:
		return &Result{Body: reply.Body}
	}
	return &Result{Body: message.AppendString(nil, string(reply.Body))}
}

// asReply returns a worker's result as the reply that it describes, if it has a status.
func (r *Result) asReply() *Result {
	if r == nil || r.Status != 0 {
		return r
	}
	given := gjson.ParseBytes(r.Body)
	reply := &Result{Status: int(given.Get("status").Int())}
	if reply.Status < 200 || reply.Status > 599 {
		return r
	}
	for name, values := range given.Get("headers").ForEach {
		for _, value := range values.Array() {
			f := exchange.Field{Name: name.String(), Value: value.String()}
			if httpguts.ValidHeaderFieldName(f.Name) && httpguts.ValidHeaderFieldValue(f.Value) && !message.IsReserved(f) {
				reply.Header = append(reply.Header, f)
			}
		}
	}
	switch body, kind := given.Get("body"), reply.Header.MediaType(); {
	case body.Type == gjson.Null:
		reply.Body, _ = base64.StdEncoding.DecodeString(given.Get("body_base64").String()) // as far as it is base64
	case body.Type == gjson.String && kind != "" && !strings.HasSuffix(kind, "json"):
		reply.Body = []byte(body.String())
	case kind == "":
		reply.Header.Add("Content-Type", "application/json")
		fallthrough
	default:
		reply.Body = []byte(body.Raw)
	}
	return reply
}

func (r *Result) shown() []byte {
	switch {
	case r == nil:
		return nil
	case r.Status == 0:
		return r.Body
	}
	header := slices.Clone(r.Header)
	header.Del("Set-Cookie", "Authorization", "Authentication-Info")
	b := message.AppendContent(append(strconv.AppendInt([]byte(`{"status":`), int64(r.Status), 10), ','), header, message.BodyOf(r.Body))
	if r.Lost {
		b = append(b, `,"body_lost":true`...)
	}
	return append(b, '}')
}

func (r *Result) appendTo(w *pack.Writer) {
	w.Bool(r != nil)
	if r != nil {
		w.Int(int64(r.Status))
		message.WriteHeader(w, r.Header)
		w.Bytes(r.Body)
		w.Bool(r.Lost)
	}
}

func readResult(r *pack.Reader) *Result {
	if !r.Bool() {
		return nil
	}
	return &Result{int(r.Int()), message.ReadHeader(r), r.Bytes(), r.Bool()}
}
