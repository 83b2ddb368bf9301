package message

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/problem"
	"github.com/weirproxy/weir/internal/topic"
)

// The fields by which a publisher speaks to weir, and weir to a consumer.
const (
	IdempotencyField = "Idempotency-Key"
	KeyField         = "Weir-Key"
	DelayField       = "Weir-Delay"
	IdentityField    = exchange.Identity
)

const (
	maxKey    = 1024
	maxHeader = 32 * config.KB
	maxFields = 200
)

// A Draft is a message as its publisher gives it.
type Draft struct {
	Topic, Key string
	Header     exchange.Header
	Body       []byte
	// Parsed says that Body has the syntax of JSON, which spares a second look.
	Parsed bool
	// IdempotencyKey makes a repeat a duplicate, if its Topic and Publisher are the same too.
	IdempotencyKey, Publisher string
	// Claims are the JSON of a token that weir has verified, if any.
	Claims string
	// Delay is a duration, or a number of seconds.
	Delay string
	// Refusal is a fault that has been found in it already.
	Refusal *client.Error
}

// FromRequest returns the draft that an HTTP request stands for. It borrows nothing, and spoils the header.
func FromRequest(topic string, header exchange.Header, body []byte) Draft {
	d := Draft{
		Topic: topic, Body: bytes.Clone(body), Key: strings.Clone(header.Get(KeyField)), Delay: strings.Clone(header.Get(DelayField)),
		IdempotencyKey: IdempotencyKeyIn(header),
	}
	if header.MediaType() == "application/x-www-form-urlencoded" && exchange.IsJSON(body) { // as curl labels anything
		header.Del("Content-Type")
	}
	d.Header = slices.DeleteFunc(header, func(f exchange.Field) bool {
		return IsReserved(f) || f.IsAny("Authorization", "Cookie", "Accept", "Accept-Encoding", "User-Agent")
	}).Clone()
	return d
}

// IsReserved reports whether a field is about a connection, or is for weir to write. No publisher's goes into a push.
func IsReserved(f exchange.Field) bool {
	f.Name = strings.ReplaceAll(f.Name, "_", "-") // which are alike to backends that use CGI's names
	return f.IsForwarding() || exchange.HasPrefixFold(f.Name, "Weir-") || exchange.HasPrefixFold(f.Name, "Proxy-") ||
		f.IsAny("Host", "Connection", "Content-Length", "Expect", "Keep-Alive", "TE", "Trailer", "Transfer-Encoding", "Upgrade", IdempotencyField)
}

// Message checks the draft, and returns its message without an id.
func (d *Draft) Message(now time.Time) (*Message, *client.Error) {
	if d.Refusal != nil {
		return nil, d.Refusal
	}
	if config.Size(len(d.Body)) > config.MaxMessage {
		return nil, problem.New(http.StatusRequestEntityTooLarge, "a message's body is at most %s", config.MaxMessage)
	}
	delay, err := config.ParseDelay(d.Delay)
	if err != nil {
		err = fmt.Errorf("delay: %w", err)
	} else {
		err = d.check()
	}
	if err != nil {
		return nil, problem.New(http.StatusBadRequest, "%v", err)
	}
	if d.Claims != "" {
		d.Header.Add(IdentityField, string(OneLine([]byte(d.Claims))))
	}
	return &Message{Topic: d.Topic, Key: d.Key, Header: d.Header, Body: bodyOf(d.Body, d.Parsed), Published: now, Due: now.Add(delay)}, nil
}

// CheckKeys checks a key for order and one for idempotency.
func CheckKeys(order, idempotency string) error {
	if len(order) > maxKey || !IsLine(order) {
		return fmt.Errorf("a key is one line of at most %d bytes", maxKey)
	}
	if len(idempotency) > maxKey {
		return fmt.Errorf("an idempotency key is at most %d bytes", maxKey)
	}
	return nil
}

// IdempotencyKeyIn returns that of a request, which the field's specification has in quotes.
func IdempotencyKeyIn(header exchange.Header) string {
	return strings.Clone(strings.Trim(header.Get(IdempotencyField), `"`))
}

func (d *Draft) check() error {
	if len(d.Header) > maxFields || config.Size(d.Header.Size()) > maxHeader {
		return fmt.Errorf("a message has at most %d headers, of %s in all", maxFields, maxHeader)
	}
	for _, f := range d.Header {
		if f.Is(IdentityField) {
			return errors.New(IdentityField + " is for weir to set, from a verified token")
		}
		if !httpguts.ValidHeaderFieldName(f.Name) {
			return fmt.Errorf("%.100q is not a header's name", f.Name)
		}
		if !IsLine(f.Value) {
			return fmt.Errorf("the header %.100s is not one line of UTF-8", f.Name)
		}
	}
	return cmp.Or(CheckKeys(d.Key, d.IdempotencyKey), topic.Check(d.Topic))
}

// IsLine reports whether text can be the value of a header.
func IsLine(text string) bool { return httpguts.ValidHeaderFieldValue(text) && utf8.ValidString(text) }
