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
		return &Result{Status: reply.Status, Header: reply.Header, Body: reply.Body, Lost: reply.Body == nil}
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
	b := strconv.AppendInt([]byte(`{"status":`), int64(r.Status), 10)
	b = message.AppendContent(append(b, ','), header, message.BodyOf(r.Body))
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
	return &Result{Status: int(r.Int()), Header: message.ReadHeader(r), Body: r.Bytes(), Lost: r.Bool()}
}
