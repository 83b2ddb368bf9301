package rabbitmq

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/net/http/httpguts"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/pack"
	"github.com/weirproxy/weir/internal/topic"
)

// maxKept is how much of a body that is too large its dead letter keeps.
const maxKept = 4 * config.MB

// readPlain returns a plain client's message, and a digest that is the same for each of its deliveries. One that
// weir's own publishers could not have sent has a fault.
func readPlain(d *amqp.Delivery) (bus.Delivery, uint64) {
	now := time.Now()
	draft := message.Draft{Topic: topicFor(d.RoutingKey), Body: d.Body}
	draft.Header, draft.Key = headerOf(d)
	if draft.Topic != d.RoutingKey {
		draft.Header.Add("Amqp-Routing-Key", line(d.RoutingKey))
	}
	if d.Timestamp.Year() > 2000 && d.Timestamp.Before(now) {
		now = d.Timestamp
	}
	var fault string
	m, refusal := draft.Message(now)
	if refusal != nil {
		m, fault = remnant(draft, now), refusal.Detail
		if len(m.Data) < len(d.Body) {
			fault += fmt.Sprintf("; of its %d bytes, the first %s are kept", len(d.Body), maxKept)
		}
	}
	// Two messages that are alike may be two events, so an id cannot come from the content.
	if m.ID = line(d.MessageId); m.ID == "" {
		m.ID = message.NewID()
	}
	var w pack.Writer
	w.Strings([]string{d.MessageId, d.RoutingKey, m.Key})
	w.Int(int64(xxhash.Sum64(d.Body)))
	message.WriteHeader(&w, m.Header)
	return bus.Delivery{Message: m, Fault: fault}, xxhash.Sum64(w)
}

// remnant returns as much of a refused message as can be stored, and replayed.
func remnant(d message.Draft, now time.Time) *message.Message {
	if len(d.Body) > int(maxKept) {
		d.Body = bytes.Clone(d.Body[:maxKept])
	}
	if message.CheckKeys(d.Key, "") != nil {
		d.Key = ""
	}
	room := int(64 * config.KB)
	d.Header = slices.DeleteFunc(d.Header, func(f exchange.Field) bool {
		room -= len(f.Name) + len(f.Value) + 8
		return room < 0
	})
	return &message.Message{Topic: d.Topic, Key: d.Key, Header: d.Header, Body: message.BodyOf(d.Body), Published: now, Due: now}
}

// topicFor puts _ in the place of all that a topic cannot have.
func topicFor(routingKey string) string {
	if topic.Check(routingKey) == nil {
		return routingKey
	}
	words := strings.Split(routingKey, ".")
	for i, word := range words {
		words[i] = mended(word, func(c rune) bool { return topic.IsWord(string(c)) })
	}
	return strings.TrimSuffix(short(strings.Join(words, ".")), ".")
}

func mended(text string, fits func(rune) bool) string {
	return cmp.Or(strings.Map(func(c rune) rune {
		if fits(c) {
			return c
		}
		return '_'
	}, text), "_")
}

// headerOf leaves out the fields that are weir's to set, and the broker's counts.
func headerOf(d *amqp.Delivery) (header exchange.Header, key string) {
	for _, f := range []exchange.Field{
		{Name: "Content-Type", Value: d.ContentType},
		{Name: "Content-Encoding", Value: d.ContentEncoding},
		{Name: "Amqp-Type", Value: d.Type},
		{Name: "Amqp-Correlation-Id", Value: d.CorrelationId},
		{Name: "Amqp-Reply-To", Value: d.ReplyTo},
	} {
		if f.Value != "" {
			header.Add(f.Name, line(f.Value))
		}
	}
	properties := len(header)
	for _, name := range slices.Sorted(maps.Keys(d.Headers)) {
		f := exchange.Field{Name: mended(name, httpguts.IsTokenRune), Value: line(textOf(d.Headers[name]))}
		switch {
		case f.Is(message.KeyField):
			key = f.Value
		case exchange.HasPrefixFold(f.Name, "Weir-") || f.IsIdentity() || f.IsAny(envelopeField, returnsField, "x-acquired-count"):
		case !header[:properties].Has(f.Name):
			header = append(header, f)
		}
	}
	return header, key
}

func textOf(value any) string {
	switch v := value.(type) {
	case string:
		return v
	case []byte:
		return string(v)
	case time.Time:
		return v.UTC().Format(time.RFC3339)
	case nil:
		return ""
	}
	if text, err := json.Marshal(value); err == nil {
		return string(text)
	}
	return fmt.Sprint(value)
}

// line quotes text that is not one line of UTF-8.
func line(text string) string {
	if message.IsLine(text) {
		return text
	}
	return strconv.Quote(text)
}
