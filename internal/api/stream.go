package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/topic"
)

const (
	heartbeat   = 15 * time.Second
	checkEvery  = time.Second
	maxPatterns = 100
)

// stream serves the live broadcast as server-sent events.
func (a *API) stream(c *call) error {
	topics, err := c.topics()
	if err != nil {
		return err
	}
	listener, err := c.bus.Listen(topics)
	if err != nil {
		return err
	}
	e := &events{listener: listener, client: c.Client, spoke: time.Now()}
	e.allowed = func() bool { // a reload may take the token away
		if !c.forwarded && a.identify(c) != nil {
			return false
		}
		_, err := c.topics()
		return err == nil
	}
	e.text.WriteString(": listening\n\n")
	c.send(http.StatusOK, exchange.EventStream, c.buffer)
	c.resp.Header.Add("X-Accel-Buffering", "no")
	c.resp.Body = exchange.Body{Stream: e, Length: exchange.Unknown}
	return nil
}

func (c *call) topics() (topics topic.Patterns, err error) {
	for _, list := range c.query()["topics"] {
		for text := range strings.SplitSeq(list, ",") {
			var p topic.Pattern
			if err := p.UnmarshalText([]byte(strings.TrimSpace(text))); err != nil {
				return nil, err
			}
			topics = append(topics, p)
			if c.grant != nil && !c.grant.Subscribe.Matches(string(p)) {
				return nil, problem.New(http.StatusForbidden, "the token may not subscribe to %s", p)
			}
		}
	}
	if len(topics) == 0 || len(topics) > maxPatterns {
		return nil, errors.New("topics: name from 1 to 100, as in ?topics=order.*,user.created")
	}
	return topics, nil
}

// events are a listener's messages as a response's body.
type events struct {
	listener       *bus.Listener
	client         exchange.Client
	allowed        func() bool
	spoke, checked time.Time
	taken          []*message.Message
	text           bytes.Buffer
}

func (e *events) Read(p []byte) (int, error) {
	for {
		if err := e.check(); err != nil {
			return 0, err
		}
		if len(e.taken) == 0 {
			e.taken = e.listener.Take()
		}
		for ; len(e.taken) > 0 && e.text.Len() < len(p); e.taken = e.taken[1:] {
			e.text.Write(appendEvent(e.text.AvailableBuffer(), e.taken[0]))
		}
		if e.text.Len() == 0 && time.Since(e.spoke) >= heartbeat {
			e.text.WriteString(":\n\n")
		}
		if e.text.Len() > 0 {
			e.spoke = time.Now()
			return e.text.Read(p)
		}
		clock.Sleep(e.listener.Ended, checkEvery, e.listener.Arrivals())
	}
}

// check returns the error that ends the body, if it is to end.
func (e *events) check() error {
	ended := context.Cause(e.listener.Ended)
	if ended == nil && time.Since(e.checked) >= checkEvery {
		e.checked = time.Now()
		if e.client.Gone() || !e.allowed() {
			return exchange.ErrClientGone
		}
	}
	if errors.Is(ended, context.Canceled) {
		return io.EOF
	}
	return ended
}

func (e *events) Close() error {
	e.listener.Close()
	return nil
}

func (*events) Trailer() exchange.Header { return nil }
func (*events) Watch(exchange.Client)    {}

func appendEvent(b []byte, m *message.Message) []byte {
	b = append(append(append(b, "id: "...), m.ID...), "\ndata: "...)
	start := len(b)
	b = m.AppendJSON(b, m.Header, m.Body)
	message.OneLine(b[start:])
	return append(b, "}\n\n"...)
}
