package jobs

import (
	"strings"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/pack"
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
	b = message.AppendString(append(b, `{"method":`...), method)
	return message.AppendString(append(b, `,"path":`...), path)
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
