package message

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/exchange"
)

func join(random *rand.Rand, most int, pieces ...string) (text string) {
	for range random.IntN(most + 1) {
		text += pieces[random.IntN(len(pieces))]
	}
	return text
}

func awkwardText(random *rand.Rand) string {
	return join(random, 4, "a", `"`, `\`, "é", "\x00", "\n", "\x7f", "\u2028", "<", "😀", strings.Repeat("x", 70))
}

func nearlyJSON(random *rand.Rand) []byte {
	return []byte(join(random, 5, "{", "}", "[", "]", `{"a":`, ",", `"`, `"s"`, `\`, `\u00e`, "0", "1", "-", ".", "e", "+", "null", "tru", " ", "\n", "\x00", "\xff", "\uFEFF"))
}

func randomMessage(random *rand.Rand) *Message {
	at := func() time.Time { return time.UnixMicro(1.8e15 + random.Int64N(1e14)) }
	m := &Message{ID: NewID(), Topic: "a.b", Key: awkwardText(random), Body: BodyOf(nearlyJSON(random)), Published: at(), Due: at()}
	for i := range random.IntN(3) {
		m.Header.Add(fmt.Sprint("X-", i), awkwardText(random))
	}
	if random.IntN(2) == 0 {
		m.Once = dedupe.NewKey(dedupe.HashOf(m.ID), m.Published, random.IntN(2) == 0)
	}
	if m.To = join(random, 1, "group"); m.To != "" {
		m.Attempts, m.Error, m.At = random.IntN(1000), awkwardText(random), at()
	}
	return m
}

func TestARecordGivesBackItsMessagesInTheirPlaces(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		want := []*Message{randomMessage(random), nil, randomMessage(random), nil}[:random.IntN(5)]
		var record []byte
		for _, m := range want {
			record = Append(record, m)
		}
		got := []*Message{}
		for stored := range In(record) {
			got = append(got, nil)
			if len(stored) > 0 {
				got[len(got)-1] = stored.Decode()
			}
		}
		clear(record)
		if !reflect.DeepEqual(got, want) { // from which they borrow nothing
			t.Fatalf("got  %+v\nwant %+v", got, want)
		}
	}
}

func TestTheJSONIsThatOfAClientsMessage(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 2000 {
		m := randomMessage(random)
		want := client.Message{ID: m.ID, Topic: m.Topic, Key: m.Key, Published: m.Published.UTC(), Headers: map[string]string{}, BodyBase64: m.Data}
		if m.IsJSON {
			want.Body, want.BodyBase64 = bytes.TrimSpace(m.Data), nil
		}
		for _, f := range m.Header {
			want.Headers[f.Name] = f.Value
		}
		text := append(m.AppendJSON(nil, m.Header, m.Body), '}')
		var got client.Message
		decoder := json.NewDecoder(bytes.NewReader(OneLine(slices.Clone(text))))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(new(client.Message)); err != nil || json.Unmarshal(text, &got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: %v\ngot  %+v\nwant %+v", text, err, got, want)
		}
	}
}

func TestTheJSONJoinsRepeatedHeadersAndLeavesTheBodyAlone(t *testing.T) {
	const body = `{ "n": 18446744073709551615, "n": 1.0, "s": "<\u00e9>" }`
	got := new(Message).AppendJSON(nil, headerOf("A: 1", "B: 2", "a: 3"), BodyOf([]byte(body)))
	if want := `"headers":{"A":"1, 3","B":"2"},"body":` + body; !strings.HasSuffix(string(got), want) {
		t.Errorf("%s", got)
	}
}

func TestABodyIsJSONOnlyIfAParserTakesIt(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 50_000 {
		if data := nearlyJSON(random); BodyOf(data).IsJSON != (json.Valid(data) && utf8.Valid(data)) {
			t.Fatalf("%q is taken wrongly", data)
		}
	}
}

func TestDeepNestingIsNotEmbedded(t *testing.T) {
	nest := func(n int, inner string) string { return strings.Repeat("[", n) + inner + strings.Repeat("]", n) }
	for text, want := range map[string]bool{
		nest(maxDepth, ""):                         true,
		nest(maxDepth, "{}"):                       false,
		nest(500_000, ""):                          false,
		nest(1, strings.Repeat("[],", 500)+"0"):    true,
		nest(1, `"\"`+nest(500, "")+`"`):           true,
		nest(1, `"\\",`+nest(maxDepth, "")):        false,
		nest(1, `"]]]]]]]]",`+nest(maxDepth, "0")): false,
	} {
		if BodyOf([]byte(text)).IsJSON != want {
			t.Errorf("%.40s (%d bytes): want %t", text, len(text), want)
		}
	}
}

func headerOf(lines ...string) (header exchange.Header) {
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		header.Add(name, value)
	}
	return header
}

func TestARequestKeepsOnlyTheHeadersThatAreData(t *testing.T) {
	d := FromRequest("a", headerOf(
		"weir-key: k", "Weir-Delay: 1.5", `Idempotency-Key: "once"`, "Authorization: Bearer x", "Cookie: a=b", "Proxy-Authorization: x",
		"Weir-Identity: forged", "Weir_Identity: forged", "X-Forwarded-For: ::1", "Content-Length: 2", "Host: h", "User-Agent: curl",
		"Content-Type: application/x-www-form-urlencoded", "Nats-Msg-Id: 7", "Traceparent: t",
	), []byte("{}"))
	d.Claims = "{\n\"sub\":1}"
	now := time.Now()
	got, err := d.Message(now)
	want := &Message{
		Topic: "a", Key: "k", Body: Body{[]byte("{}"), true}, Published: now, Due: now.Add(1500 * time.Millisecond),
		Header: headerOf("Nats-Msg-Id: 7", "Traceparent: t", `Weir-Identity: { "sub":1}`),
	}
	if err != nil || !reflect.DeepEqual(got, want) || d.IdempotencyKey != "once" {
		t.Errorf("%+v, %v, %q", got, err, d.IdempotencyKey)
	}
}

func TestABadDraftIsRefusedWithTheReason(t *testing.T) {
	long := strings.Repeat("x", maxKey+1)
	for want, d := range map[string]Draft{
		"413 a message's body is at most 1MB": {Body: make([]byte, config.MaxMessage+1)},
		`400 "a.*" is not a topic`:            {Topic: "a.*"},
		`400 delay: "soon" is not`:            {Delay: "soon"},
		`400 delay: "-1" is not`:              {Delay: "-1"},
		`400 delay: "400d" is longer`:         {Delay: "400d"},
		"400 a key is one line":               {Key: "a\r\nB: c"},
		"400 a key":                           {Key: long},
		"400 an idempotency key":              {IdempotencyKey: long},
		"400 a message has at most 200":       {Header: slices.Repeat(headerOf("A: b"), maxFields+1)},
		"400 a message has at most":           {Header: slices.Repeat(headerOf("A: "+long), 32)},
		"400 Weir-Identity is for weir":       {Header: headerOf("weir-identity: {}")},
		`400 "a b" is not a header's name`:    {Header: headerOf("a b: c")},
		"400 the header A is not one line":    {Header: headerOf("A: b\nC: d")},
		"400 the header B is not one line":    {Header: headerOf("B: \xff")},
	} {
		if _, err := d.Message(time.Now()); err == nil || !strings.HasPrefix(fmt.Sprint(err.Status, " ", err.Detail), want) {
			t.Errorf("got %v; want %s", err, want)
		}
	}
}

func TestAKeyUsedAgainLaterGivesANewIDUnlessItLasts(t *testing.T) {
	hash, now := dedupe.HashOf("k"), time.Now()
	for _, lasting := range []bool{false, true} {
		first, later := IDOf(dedupe.NewKey(hash, now, lasting)), IDOf(dedupe.NewKey(hash, now.Add(time.Hour), lasting))
		if (first == later) != lasting || len(first) != len(NewID()) {
			t.Errorf("lasting %t: %s and %s", lasting, first, later)
		}
	}
}
