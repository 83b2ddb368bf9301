package rabbitmq

import (
	"fmt"
	"math"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weirproxy/weir/internal/topic"
)

// A site is the name of a group's queue, from which those of its other parts come:
//
//	a plain client → the exchange → by the group's topics → its sieve → its door → its queue
//	weir ──────────────────────────────────────────────────────────────↗
//
// A broker confirms a message whichever bindings it has met, so weir puts each group's copy through its door, from
// which a copy that reaches no queue comes back. The copy that it gives the exchange, for plain clients, has a second
// routing key that the sieve knows. The sieve drops what it knows, and the door is its alternate exchange.
type site string

func (s site) queue() string { return string(s) }
func (s site) door() string  { return string(s) + ":in" }
func (s site) sieve() string { return string(s) + ":sieve" }

// lock is an exclusive queue, held by the connection that consumes.
func (s site) lock() string { return string(s) + ":lock" }

// A mark tells one weir's messages from those of all other publishers.
type mark string

// keyBeside returns a marked routing key with as many words as a topic, so that a wildcard takes both or neither.
func (m mark) keyBeside(topic string) string {
	return string(m) + strings.Repeat(".", strings.Count(topic, "."))
}

// bindingsFor returns the keys that take exactly what some patterns take. The configuration refuses a pattern
// that would make one too long.
func bindingsFor(topics topic.Patterns) (keys []string) {
	for _, p := range topics {
		if key := strings.Replace(string(p), ">", "*.#", 1); len(key) <= maxShort {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// declareExchange accepts one that somebody else has made with other arguments, or that weir may not configure.
func declareExchange(conn *connection, name string) error {
	err := conn.briefly(func(ch *amqp.Channel) error {
		return ch.ExchangeDeclare(name, amqp.ExchangeTopic, true, false, false, false, nil)
	})
	if err == nil || codeOf(err) != 0 && !strings.Contains(err.Error(), "arg 'type'") && conn.briefly(func(ch *amqp.Channel) error {
		return ch.ExchangeDeclarePassive(name, amqp.ExchangeTopic, true, false, false, false, nil)
	}) == nil {
		return nil
	}
	return fmt.Errorf("cannot declare the topic exchange %s: %w", name, err)
}

// build makes all that is missing, but for the bindings to the exchange.
func (s site) build(ch *amqp.Channel, own mark) error {
	// The bus counts attempts. Without a limit of its own, 4.x drops a message on its 20th return, and 3.10 puts
	// returned ones at the back; it does not take -1.
	_, err := ch.QueueDeclare(s.queue(), true, false, false, false, amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": int32(math.MaxInt32)})
	if err == nil {
		err = ch.ExchangeDeclare(s.door(), amqp.ExchangeFanout, true, false, false, false, nil)
	}
	if err == nil {
		err = ch.QueueBind(s.queue(), "", s.door(), false, nil)
	}
	if err == nil {
		err = ch.ExchangeDeclare(s.sieve(), amqp.ExchangeTopic, true, false, true, false, amqp.Table{"alternate-exchange": s.door()})
	}
	if err == nil { // a message passes no exchange twice, so this is a dead end
		err = ch.ExchangeBind(s.sieve(), string(own)+".#", s.sieve(), false, nil)
	}
	return err
}

// raze deletes the queue, with all that leads to it.
func (s site) raze(conn *connection) error {
	_ = conn.briefly(func(ch *amqp.Channel) error { // if another connection holds it, it goes with that
		_, err := ch.QueueDelete(s.lock(), false, false, false)
		return err
	})
	return conn.briefly(func(ch *amqp.Channel) error {
		for _, name := range []string{s.sieve(), s.door()} {
			if err := ch.ExchangeDelete(name, false, false); err != nil {
				return err
			}
		}
		_, err := ch.QueueDelete(s.queue(), false, false, false)
		return err
	})
}

func (s site) inspect(ch *amqp.Channel) (amqp.Queue, error) {
	return ch.QueueDeclarePassive(s.queue(), true, false, false, false, nil)
}
