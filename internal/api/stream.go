package api

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/topic"
)

const (
	heartbeat   = 15 * time.Second
	eventBuffer = 32 << 10
	maxPatterns = 100
)

// stream serves the live broadcast as server-sent events.
func (a api) stream(c call) error {
	topics, err := c.topics()
	if err != nil {
		return err
	}
	listener, err := a.bus.Listen(topics)
	if err != nil {
		return err
	}
	defer listener.Close()
	header := c.ResponseWriter.Header()
	header["Content-Type"], header["Cache-Control"] = []string{exchange.EventStream}, noStore
	header.Set("X-Accel-Buffering", "no")

	control, broken := http.NewResponseController(c.ResponseWriter), make(chan struct{})
	stop := context.AfterFunc(listener.Ended, func() {
		defer close(broken)
		_ = control.SetWriteDeadline(time.Now().Add(100 * time.Millisecond)) // which ends a write that the reader holds up
	})
	c.relay(listener, control)
	if !stop() {
		<-broken
	}
	return nil
}

func (c call) topics() (topics topic.Patterns, err error) {
	for _, list := range c.URL.Query()["topics"] {
		for text := range strings.SplitSeq(list, ",") {
			var p topic.Pattern
			if err := p.UnmarshalText([]byte(strings.TrimSpace(text))); err != nil {
				return nil, err
			}
			if topics = append(topics, p); c.grant != nil && !c.grant.Subscribe.Matches(string(p)) {
				return nil, refuse(http.StatusForbidden, "the token may not subscribe to %s", p)
			}
		}
	}
	if len(topics) == 0 || len(topics) > maxPatterns {
		return nil, errors.New("topics: name from 1 to 100, as in ?topics=order.*,user.created")
	}
	return topics, nil
}

// relay returns when the reader has left, or is to be cut off.
func (c call) relay(listener *bus.Listener, control *http.ResponseController) {
	events := []byte(": listening\n\n")
	write := func() bool {
		c.allowFor(heartbeat)
		if listener.Ended.Err() != nil {
			return false
		}
		_, err := c.ResponseWriter.Write(events)
		events = events[:0]
		return err == nil
	}
	for tick := time.Tick(heartbeat); write() && control.Flush() == nil; {
		select {
		case <-tick:
			events = append(events, ":\n\n"...)
		case <-listener.Arrivals():
			for _, m := range listener.Take() {
				if events = appendEvent(events, m); len(events) >= eventBuffer && !write() {
					return
				}
			}
		case <-listener.Ended.Done():
		case <-c.Context().Done():
			return
		}
	}
}

func appendEvent(b []byte, m *message.Message) []byte {
	b = append(append(append(b, "id: "...), m.ID...), "\ndata: "...)
	start := len(b)
	b = m.AppendJSON(b, m.Header, m.Body)
	message.OneLine(b[start:])
	return append(b, "}\n\n"...)
}
