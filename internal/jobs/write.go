package jobs

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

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

// asReply returns a worker's result as the reply that it describes, if it is one that can be sent.
func (r *Result) asReply() *Result {
	var given struct {
		Status     int               `json:"status"`
		Headers    map[string]string `json:"headers"`
		Body       json.RawMessage   `json:"body"`
		BodyBase64 []byte            `json:"body_base64"`
	}
	if r == nil || r.Status != 0 || json.Unmarshal(r.Body, &given) != nil || given.Status < 200 || given.Status > 599 {
		return r
	}
	reply := &Result{Status: given.Status, Body: append(given.BodyBase64, given.Body...)}
	for _, name := range slices.Sorted(maps.Keys(given.Headers)) {
		if f := (exchange.Field{Name: name, Value: given.Headers[name]}); httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(f.Value) && !message.IsReserved(f) {
			reply.Header = append(reply.Header, f)
		}
	}
	if given.Body != nil && !reply.Header.Has("Content-Type") {
		reply.Header.Add("Content-Type", "application/json")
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
	if w.Bool(r != nil); r != nil {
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
