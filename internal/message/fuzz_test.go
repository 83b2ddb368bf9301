package message

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/exchange"
)

// A message that is accepted reaches a consumer as it was, by way of the disk and of JSON. No record breaks its reader.
func FuzzStoredMessage(f *testing.F) {
	f.Add("k", "v", []byte(`{"a": [1, "\ud800"]}`))
	f.Add("\"", "é", Append(nil, &Message{ID: "id", Topic: "t", To: "g"}))
	f.Fuzz(func(t *testing.T, key, value string, body []byte) {
		for stored := range In(body) {
			stored.Decode()
		}
		m, refusal := (&Draft{Topic: "t", Key: key, Header: exchange.Header{{Name: "X", Value: value}}, Body: body}).Message(time.Now())
		if refusal != nil {
			return
		}
		m = DecodeOne(Append(nil, m))
		var got client.Message
		text := append(m.AppendJSON(nil, m.Header, m.Body), '}')
		if err := json.Unmarshal(text, &got); err != nil || !utf8.Valid(text) {
			t.Fatalf("%s: %v", text, err)
		}
		if got.Key != key || got.Headers["X"] != value || !bytes.Equal(got.BodyBase64, body) && !bytes.Equal(got.Body, bytes.TrimSpace(body)) {
			t.Fatalf("%q has become %s", body, text)
		}
	})
}
