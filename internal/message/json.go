package message

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/exchange"
)

// AppendJSON appends the message as a [client.Message] with this header and body, but for the closing brace. It is
// written by hand because encoding/json would parse each body again, and change its spacing.
func (m *Message) AppendJSON(b []byte, header exchange.Header, body Body) []byte {
	b = AppendString(append(b, `{"id":`...), m.ID)
	b = AppendString(append(b, `,"topic":`...), m.Topic)
	if m.Key != "" {
		b = AppendString(append(b, `,"key":`...), m.Key)
	}
	b = AppendTime(append(b, `,"published":`...), m.Published)
	return AppendContent(append(b, ','), header, body)
}

// AppendContent appends the members for a header and a body.
func AppendContent(b []byte, header exchange.Header, body Body) []byte {
	b = append(b, `"headers":{`...)
	for i, f := range header {
		same := func(other exchange.Field) bool { return other.Is(f.Name) }
		if slices.ContainsFunc(header[:i], same) {
			continue
		}
		if slices.ContainsFunc(header[i+1:], same) {
			f.Value = strings.Join(slices.Collect(header.Values(f.Name)), ", ")
		}
		if i > 0 {
			b = append(b, ',')
		}
		b = AppendString(append(AppendString(b, f.Name), ':'), f.Value)
	}
	if body.IsJSON {
		return append(append(b, `},"body":`...), body.Data...)
	}
	return append(base64.StdEncoding.AppendEncode(append(b, `},"body_base64":"`...), body.Data), '"')
}

// AppendString appends text as a JSON string.
func AppendString(b []byte, text string) []byte {
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(text) // a string always encodes
			return append(b, quoted...)
		}
	}
	return append(append(append(b, '"'), text...), '"')
}

// AppendTime appends a time as a JSON string.
func AppendTime(b []byte, t time.Time) []byte {
	return append(t.UTC().AppendFormat(append(b, '"'), time.RFC3339Nano), '"')
}

// OneLine turns the line breaks in some JSON into spaces, in place. They can only be between its tokens.
func OneLine(json []byte) []byte {
	for i, c := range json {
		if c == '\n' || c == '\r' {
			json[i] = ' '
		}
	}
	return json
}
