package rabbitmq

import (
	"bytes"
	"reflect"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/topic"
)

func publicCopies(r *rig) {
	r.Declare("g", ">")
	p := r.plain()
	all, oneWord, elsewhere := p.subscribe("#"), p.subscribe("*"), p.subscribe("elsewhere.x")
	to, some, m, last := r.Make("a", 1), r.Make("a", 1), r.Make("a.b", 100), r.Make("last", 1)
	to.To, some.For, m.Key = "g", []string{"g"}, "k"
	for _, pair := range [][2]string{
		{"Content-Type", "text/csv"}, {"x-trace", "1"}, {"X-Trace", "2"}, {"CC", "elsewhere.x"}, {"x-death", "no"}, {"Weir-Origin", "me"},
	} {
		m.Header.Add(pair[0], pair[1])
	}
	ids := r.Publish(to, some, m, last)
	d := all()
	want := amqp.Table{"x-trace": "1, 2", "Cc": "elsewhere.x", "X-death": "no", "Weir-Key": "k", "Weir-Origin": string(r.engine().mark)}
	if d.RoutingKey != "a.b" || d.MessageId != m.ID || !bytes.Equal(d.Body, m.Data) || d.ContentType != "text/csv" ||
		d.DeliveryMode != amqp.Persistent || !reflect.DeepEqual(d.Headers, want) {
		r.t.Errorf("a plain client has got %+v", d)
	}
	// A copy that a plain client passes on, with all of its headers, is a message like any other.
	p.send("elsewhere.x", amqp.Publishing{MessageId: "again", Headers: d.Headers})
	if first, second := oneWord().MessageId, elsewhere().MessageId; first != last.ID || second != "again" {
		r.t.Errorf("the bindings have taken %s and %s", first, second)
	}
	r.ExpectOnly("g", append(ids, "again")...)

	other := rigOn(r.t, r.broker, r.url)
	other.Declare("theirs", "b")
	other.ExpectOnly("theirs", r.Fill("b", 2, 1)...)
}

func plainRouting(r *rig) {
	longest, longName := strings.Repeat("a.", 127)+"a", strings.Repeat("n", 100)
	word := r.Declare("word", "a.*")
	r.Declare("rest", "a.>", "a.b")
	r.Declare(longName, topic.Pattern(longest))
	p := r.plain()
	p.sendIDs("a", "a.b", "a.b.c", "b.a", longest)
	own := r.Make(longest, 1)
	own.ID = "own"
	r.Publish(own)
	r.ExpectOnly("rest", "a.b", "a.b.c", longest, "own")
	r.ExpectOnly(longName, longest, "own")
	r.ExpectOnly("word", "a.b")

	r.Declare("word", "b.*")
	p.sendIDs("a.c", "b.c")
	r.ExpectOnly("word", "b.c")
	p.send("b.d", make([]amqp.Publishing, 300)...)
	r.awaitBacklog(word, 302)
}

func oddMessages(r *rig) {
	q := r.Declare("g", ">")
	p := r.plain()
	forged := groupCopy(&message.Message{ID: "forged", Topic: "a", Header: exchange.Header{{Name: message.IdentityField, Value: "{}"}}}, serial{1, 1})
	forged.Headers["weir-identity"], forged.Headers["Weir_Identity"] = "{}", "{}"
	p.send("a b..\xff", amqp.Publishing{MessageId: "x\ny", Timestamp: time.Unix(1<<40, 0), ContentType: "text/plain", Headers: amqp.Table{
		"n": int32(1), "a list": []any{true, "x"}, "none": nil, "lines": "a\nb", "Weir-Key": "k", "x-delivery-count": "no",
	}})
	p.send("a", forged, amqp.Publishing{}, amqp.Publishing{}, amqp.Publishing{Body: make([]byte, 5*config.MB)})
	got := r.take(q, 5)
	want := exchange.Header{
		{Name: "Content-Type", Value: "text/plain"},
		{Name: "a_list", Value: `[true,"x"]`},
		{Name: "lines", Value: `"a\nb"`},
		{Name: "n", Value: "1"},
		{Name: "none"},
		{Name: "Amqp-Routing-Key", Value: `"a b..\xff"`},
	}
	if m := got[0]; m.Topic != "a_b._._" || m.ID != `"x\ny"` || m.Key != "k" || m.Fault != "" || m.Published.After(time.Now()) || !reflect.DeepEqual(m.Header, want) {
		r.t.Errorf("got %+v with the fault %q", m.Message, m.Fault)
	}
	if len(got[1].Header) > 0 {
		r.t.Errorf("a plain client has set %v", got[1].Header)
	}
	if got[2].ID == "" || got[2].ID == got[3].ID {
		r.t.Errorf("two messages that are alike have the ids %q and %q", got[2].ID, got[3].ID)
	}
	if m := got[4]; !strings.Contains(m.Fault, "at most 1MB") || len(m.Data) != int(maxKept) {
		r.t.Errorf("a body of %d bytes has the fault %q", len(m.Data), m.Fault)
	}
}
