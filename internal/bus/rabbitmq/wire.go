package rabbitmq

import (
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/pack"
)

const (
	maxShort = 255 // the longest name, routing key or property

	// envelopeField holds all of a group's copy but its body, so that no header means anything to the broker.
	envelopeField = "weir"
	// originField has the mark, for the live broadcast.
	originField = "Weir-Origin"
	// returnsField is the broker's count of a message's returns.
	returnsField = "x-delivery-count"
)

// groupCopy returns a message as it goes through a group's door.
func groupCopy(m *message.Message, s serial) amqp.Publishing {
	w, bodiless := make(pack.Writer, 0, 64+m.Size()-len(m.Data)), *m
	s.write(&w)
	bodiless.Data = nil
	return amqp.Publishing{
		DeliveryMode: amqp.Persistent, MessageId: short(m.ID), Body: m.Data,
		Headers: amqp.Table{envelopeField: message.Append(w, &bodiless)},
	}
}

// decode believes an envelope only if it has come through the door, which plain clients need no leave to write to.
func (s site) decode(d *amqp.Delivery) *entry {
	e := &entry{lease: d.DeliveryTag}
	if d.Redelivered {
		e.returns, _ = d.Headers[returnsField].(int64)
	}
	envelope, _ := d.Headers[envelopeField].([]byte)
	r := pack.Reader{Rest: envelope}
	if number := readSerial(&r); r.Err() == nil && d.Exchange == s.door() {
		e.serial, e.Message = number, message.DecodeOne(r.Rest)
		e.Data = d.Body
	} else {
		e.Delivery, e.digest = readPlain(d)
	}
	e.size = e.Size()
	return e
}

// publicCopy returns a message as plain clients get it.
func publicCopy(m *message.Message, own mark) amqp.Publishing {
	p := amqp.Publishing{
		DeliveryMode: amqp.Persistent, MessageId: short(m.ID), Timestamp: m.Published, ContentType: m.ContentType(), Body: m.Data,
		Headers: amqp.Table{"BCC": []any{own.keyBeside(m.Topic)}, originField: string(own)},
	}
	if m.Key != "" {
		p.Headers[message.KeyField] = m.Key
	}
	for i, f := range m.Header {
		if slices.ContainsFunc(m.Header[:i], func(earlier exchange.Field) bool { return earlier.Is(f.Name) }) {
			continue
		}
		switch value := strings.Join(slices.Collect(m.Header.Values(f.Name)), ", "); {
		case f.Is("Content-Type") && len(value) <= maxShort:
			p.ContentType = value
		case f.Is("Content-Encoding") && len(value) <= maxShort:
			p.ContentEncoding = value
		case f.Is(message.IdentityField) || !exchange.HasPrefixFold(f.Name, "Weir-"):
			p.Headers[harmless(short(f.Name))] = value
		}
	}
	return p
}

var brokersFields = []string{
	"x-death", "x-first-death-", "x-last-death-", "x-delivery-", "x-acquired-count", "x-delay", "x-received-from", "x-shovelled", "x-stream-", "x-amqp-", "x-opt-",
}

// harmless changes the case of a name that means something to the broker, which to HTTP it does not.
func harmless(name string) string {
	if name == "CC" || name == "BCC" || slices.ContainsFunc(brokersFields, func(start string) bool { return strings.HasPrefix(name, start) }) {
		return strings.ToUpper(name[:1]) + strings.ToLower(name[1:])
	}
	return name
}

func short(text string) string { return text[:min(len(text), maxShort)] }
