package rabbitmq

import (
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/bus/enginetest"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/rabbittest"
)

// testPatience is for a loaded machine.
const testPatience = 30 * time.Second

var testTiming = timing{patience: testPatience}

func TestEngine(t *testing.T) {
	t.Parallel()
	for _, release := range rabbittest.Releases {
		t.Run(release.Name, func(t *testing.T) {
			t.Parallel()
			broker := rabbittest.Start(t, release)
			t.Run("suite", func(t *testing.T) {
				enginetest.Run(t, func(t *testing.T) bus.Opener { return opener(settingsFor(broker.NewVhost(t)), testTiming) })
				for name, test := range map[string]func(*rig){
					"plain clients get what is for all":            publicCopies,
					"plain clients' messages match as topics do":   plainRouting,
					"any plain message arrives":                    oddMessages,
					"what has vanished is made again":              vanishing,
					"a refused queue stops its own group alone":    refusedQueue,
					"a leaderless queue stops its own group alone": leaderless,
					"many held messages starve no others":          manyHeld,
					"large messages are read a few at a time":      fewLarge,
					"order outlasts many returns":                  manyReturns,
					"what is in hand outlasts a connection":        lostConnection,
					"a publish that is cut off is finished":        cutOff,
					"the next owner waits for the last":            succession,
					"mistakes in the URL fail the start":           mistakes,
				} {
					t.Run(name, func(t *testing.T) {
						t.Parallel()
						test(newRig(t, broker))
					})
				}
			})
			// These disturb the whole broker.
			t.Run("the ack timeout", func(t *testing.T) { ackTimeout(t, broker) })
			t.Run("an alarm", func(t *testing.T) { alarm(newRig(t, broker)) })
			t.Run("a crash", func(t *testing.T) { crash(newRig(t, broker)) })
		})
	}
}

func settingsFor(url string) config.RabbitMQ {
	return config.RabbitMQ{URL: []config.Secret{config.Secret(url)}, Exchange: "weir", Prefetch: 256, Heartbeat: testPatience}
}

// A rig is an engine on a virtual host of its own.
type rig struct {
	*enginetest.Rig
	t      *testing.T
	broker *rabbittest.Broker
	url    string
}

func newRig(t *testing.T, broker *rabbittest.Broker) *rig {
	return rigOn(t, broker, broker.NewVhost(t))
}

func rigOn(t *testing.T, broker *rabbittest.Broker, url string) *rig {
	return &rig{enginetest.NewRig(t, opener(settingsFor(url), testTiming)), t, broker, url}
}

func (r *rig) engine() *Engine { return r.Engine.(*Engine) }

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// A plain client knows nothing of weir.
type plain struct {
	*amqp.Channel
	*rig
}

func (r *rig) plain() plain {
	r.t.Helper()
	conn, err := amqp.Dial(r.url)
	r.must(err)
	r.t.Cleanup(func() { conn.Close() })
	ch, err := conn.Channel()
	r.must(err)
	r.must(ch.Confirm(false))
	return plain{ch, r}
}

func (p plain) send(key string, messages ...amqp.Publishing) {
	p.t.Helper()
	var last *amqp.DeferredConfirmation
	for _, m := range messages {
		var err error
		last, err = p.PublishWithDeferredConfirm("weir", key, false, false, m)
		p.must(err)
	}
	if !last.Wait() {
		p.t.Fatal("the broker has refused a message")
	}
}

// sendIDs publishes a message for each id, with that as its routing key.
func (p plain) sendIDs(ids ...string) {
	p.t.Helper()
	for _, id := range ids {
		p.send(id, amqp.Publishing{MessageId: id})
	}
}

// subscribe returns what a queue with this binding gets.
func (p plain) subscribe(key string) func() amqp.Delivery {
	p.t.Helper()
	q, err := p.QueueDeclare("", false, true, true, false, nil)
	p.must(err)
	p.must(p.QueueBind(q.Name, key, "weir", false, nil))
	deliveries, err := p.Consume(q.Name, "", true, false, false, false, nil)
	p.must(err)
	return func() (d amqp.Delivery) {
		p.t.Helper()
		select {
		case d = <-deliveries:
		case <-time.After(testPatience):
			p.t.Fatal("nothing has come for", key)
		}
		return d
	}
}

// take returns a queue's next n messages, whatever their ids.
func (r *rig) take(q bus.Queue, n int) (all []bus.Delivery) {
	r.t.Helper()
	r.Await(func() error {
		some, err := q.Fetch()
		r.must(err)
		if all = append(all, some...); len(all) != n {
			return fmt.Errorf("%d messages have come; want %d", len(all), n)
		}
		return nil
	})
	return all
}

func (r *rig) awaitBacklog(q bus.Queue, want int) {
	r.t.Helper()
	r.Await(func() error {
		if n, _ := q.Backlog(); n != want {
			return fmt.Errorf("the backlog is %d; want %d", n, want)
		}
		return nil
	})
}

// publishAgain publishes as soon as the engine lets it.
func (r *rig) publishAgain(m *message.Message) string {
	r.t.Helper()
	r.Await(func() error { return r.engine().Trouble("") })
	return r.Publish(m)[0]
}
