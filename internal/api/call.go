package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/jobs"
	"github.com/weirproxy/weir/internal/problem"
)

// A call is one request to the API. It is that request's observer.
type call struct {
	*exchange.Request
	resp *exchange.Response
	// grant is what a narrow token may do. It is nil for the operators' own.
	grant *config.Grant
	// These are set for a call on the bus or the jobs, on the node that runs them.
	bus       *bus.Bus
	jobs      *jobs.Jobs
	forwarded bool
	// unsent is called if the reply cannot be sent, unless it is nil.
	unsent func()
	buffer []byte // for the reply's body
}

var calls = sync.Pool{New: func() any { return new(call) }}

func begin(req *exchange.Request, resp *exchange.Response) *call {
	c := calls.Get().(*call)
	c.Request, c.resp, req.Observer = req, resp, c
	return c
}

// Observe ends the call.
func (c *call) Observe(_ *exchange.Request, resp *exchange.Response) {
	if resp.Err != nil && c.unsent != nil {
		c.unsent()
	}
	*c = call{buffer: c.buffer[:0]}
	calls.Put(c)
}

// A handler answers a call, or returns an error. That is the caller's fault, unless it is a [*client.Error] or an
// [*exchange.Error] that says otherwise.
type handler func(*call) error

// name returns the one that is in the path.
func (c *call) name() string { return strings.Clone(strings.Join(c.Params, "")) }

func (c *call) query() url.Values {
	values, _ := url.ParseQuery(strings.Clone(c.Query())) // what is malformed is missing
	return values
}

// read returns the body, which is borrowed until the reply is made.
func (c *call) read(limit config.Size) ([]byte, error) {
	body, err := c.Body.Bytes, error(nil)
	if c.Body.Stream != nil && c.Body.Length <= int64(limit) {
		buffer := bytes.NewBuffer(c.buffer[:0])
		buffer.Grow(int(max(c.Body.Length, 0)) + bytes.MinRead)
		_, err = buffer.ReadFrom(io.LimitReader(c.Body.Stream, int64(limit)+1))
		body, c.buffer = buffer.Bytes(), buffer.Bytes()
	}
	if max(c.Body.Length, int64(len(body))) > int64(limit) {
		return nil, problem.New(http.StatusRequestEntityTooLarge, "the body is larger than %s", limit)
	}
	return body, err
}

// reply answers with a value, unless there is an error.
func (c *call) reply(value any, err error) error {
	if err == nil {
		c.encode(http.StatusOK, "application/json", value)
	}
	return err
}

func (c *call) fail(err error) {
	details := client.Error{Status: http.StatusBadRequest, Detail: err.Error()}
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		details = *refusal
	} else if refusal, ok := errors.AsType[*exchange.Error](err); ok {
		details.Status, details.Detail, c.resp.Err = refusal.Status, refusal.Detail, refusal
	}
	details.Title = http.StatusText(details.Status)
	if details.Status == http.StatusServiceUnavailable {
		c.resp.Header.Set("Retry-After", "1")
	}
	c.encode(details.Status, exchange.ProblemType, details)
}

func (c *call) encode(status int, contentType string, value any) {
	buffer := bytes.NewBuffer(c.buffer[:0])
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // the API's types all encode
	c.send(status, contentType, buffer.Bytes())
}

// sendJSON is reply for a body that write appends by hand.
func (c *call) sendJSON(status int, write func([]byte) []byte) error {
	c.send(status, "application/json", append(write(c.buffer[:0]), '\n'))
	return nil
}

func (c *call) send(status int, contentType string, body []byte) {
	c.resp.Status, c.resp.Body, c.buffer = status, exchange.Whole(body), body
	c.resp.Header.Add("Content-Type", contentType)
	c.resp.Header.Add("Cache-Control", "no-store")
	c.resp.Header.Add("X-Content-Type-Options", "nosniff")
}

// appendList appends a JSON array.
func appendList[T any](b []byte, items []T, write func(T, []byte) []byte) []byte {
	b = append(b, '[')
	for i, item := range items {
		if i > 0 {
			b = append(b, ',')
		}
		b = write(item, b)
	}
	return append(b, ']')
}
