package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

const (
	maxBody = 4 * config.MB
	// sendTimeout is for a reply that has waited for something first.
	sendTimeout = time.Minute
)

// A call is one request to the API.
type call struct {
	http.ResponseWriter
	*http.Request
	// grant is what a narrow token may do. It is nil for the operators' own.
	grant *config.Grant
}

// A handler answers a call, or returns an error. That is the caller's fault, unless it is a [*client.Error]
// that says otherwise.
type handler func(call) error

func (c call) name() string { return c.PathValue("name") }

// change serves a call that has a body, and perhaps a name in its path.
func change[Body, Reply any](do func(name string, body Body) (Reply, error)) handler {
	return func(c call) error {
		var body Body
		if err := c.decode(&body); err != nil {
			return err
		}
		return c.reply(do(c.name(), body))
	}
}

// read returns the body.
func (c call) read(limit config.Size) ([]byte, error) {
	tooLarge := func() error { return refuse(http.StatusRequestEntityTooLarge, "the body is larger than %s", limit) }
	if c.ContentLength > int64(limit) {
		return nil, tooLarge()
	}
	if c.ContentLength >= 0 {
		body := make([]byte, c.ContentLength)
		_, err := io.ReadFull(c.Body, body)
		return body, err
	}
	body, err := io.ReadAll(io.LimitReader(c.Body, int64(limit)+1))
	if len(body) > int(limit) {
		return nil, tooLarge()
	}
	return body, err
}

var errNoBody = errors.New("the body must be a JSON object")

// decode reads a body that is one JSON object with no unknown members.
func (c call) decode(into any) error {
	body, err := c.read(maxBody)
	if err != nil {
		return err
	}
	return unmarshal(body, into)
}

func unmarshal(body []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(body, []byte("\uFEFF"))))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case errors.Is(err, io.EOF):
		return errNoBody
	case isMistyped && mistyped.Field == "":
		return errors.New(errNoBody.Error())
	case isMistyped:
		return errors.New(mistyped.Field + ": expected " + mistyped.Type.String() + ", not " + mistyped.Value)
	case err != nil:
		return errors.New("invalid JSON: " + strings.TrimPrefix(err.Error(), "json: "))
	case decoder.More():
		return errors.New("invalid JSON: more follows the object")
	}
	return nil
}

// allowFor lets the call last this long before its reply is sent.
func (c call) allowFor(wait time.Duration) {
	control, end := http.NewResponseController(c.ResponseWriter), time.Now().Add(wait+sendTimeout)
	_, _ = control.SetReadDeadline(end), control.SetWriteDeadline(end) // these fail only if the caller has left
}

// reply answers with a value, unless there is an error.
func (c call) reply(value any, err error) error {
	if err == nil {
		c.encode(http.StatusOK, "application/json", value)
	}
	return err
}

func refuse(status int, format string, args ...any) *client.Error {
	return &client.Error{Status: status, Detail: fmt.Sprintf(format, args...)}
}

func (c call) fail(err error) {
	problem := client.Error{Status: http.StatusBadRequest, Detail: err.Error()}
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		problem = *refusal
	}
	problem.Title = http.StatusText(problem.Status)
	c.encode(problem.Status, exchange.ProblemType, problem)
}

func (c call) encode(status int, contentType string, value any) {
	_ = c.send(status, contentType, func(b []byte) []byte { // which fails only if the caller has left
		buffer := bytes.NewBuffer(b)
		_ = json.NewEncoder(buffer).Encode(value) // the API's types all encode
		return buffer.Bytes()
	})
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// send answers with the body that write appends.
func (c call) send(status int, contentType string, write func([]byte) []byte) error {
	body := buffers.Get().(*[]byte)
	defer buffers.Put(body)
	*body = write((*body)[:0])
	header := c.ResponseWriter.Header()
	header["Content-Type"], header["Cache-Control"], header["Content-Length"] = []string{contentType}, noStore, []string{strconv.Itoa(len(*body))}
	if status == http.StatusServiceUnavailable {
		header.Set("Retry-After", "1")
	}
	c.WriteHeader(status)
	_, err := c.ResponseWriter.Write(*body)
	return err
}

var noStore = []string{"no-store"}

// sendJSON is reply for a body that is written by hand.
func (c call) sendJSON(status int, write func([]byte) []byte) error {
	_ = c.send(status, "application/json", func(b []byte) []byte { return append(write(b), '\n') })
	return nil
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
