package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/rabbittest"
	"github.com/weirproxy/weir/internal/storetest"
)

// TestRabbitMQ needs only one release, since the engine's own tests have both.
func TestRabbitMQ(t *testing.T) {
	t.Parallel()
	cert, secure := storetest.NewCertificate(t), "127.0.0.1:"+storetest.FreePort()
	broker := rabbittest.Start(t, rabbittest.Conda, "listeners.ssl.default = "+secure,
		"ssl_options.certfile = "+cert.CertFile, "ssl_options.keyfile = "+cert.KeyFile)
	t.Run("a plain client purges the cache, is heard, and consumes", func(t *testing.T) { withPlainClient(t, broker.NewVhost(t)) })
	t.Run("over TLS, past a node that is down", func(t *testing.T) {
		url := strings.NewReplacer("amqp:", "amqps:", broker.Addr, secure).Replace(broker.NewVhost(t))
		u := &busUser{weir: startWeir(t, "bus: {rabbitmq: {url: ['amqps://127.0.0.1:%s', %q], tls: {ca: %q}}}\ngroups: {g: {topics: [a]}}",
			storetest.FreePort(), url, cert.CertFile), t: t}
		u.publishSoon("a", "1")
		u.gets("g", "1")
	})
	t.Run("an alarm", func(t *testing.T) { underAnAlarm(t, broker) })
	t.Run("a broker that hangs", func(t *testing.T) { withAHungBroker(t, broker) })
}

// publishSoon tries again as a publisher should.
func (u *busUser) publishSoon(topic, body string) {
	u.t.Helper()
	var reply string
	if !eventually(func() (ok bool) {
		status, _, text := u.try("POST /v1/topics/"+topic, body, "Idempotency-Key", body)
		reply = text
		return status == http.StatusCreated || status == http.StatusOK
	}) {
		u.t.Fatal(reply)
	}
}

func (u *busUser) isRefused(topic, body, why string) bool {
	status, header, reply := u.try("POST /v1/topics/"+topic, body, "Idempotency-Key", body)
	return status == http.StatusServiceUnavailable && header.Get("Retry-After") != "" && strings.Contains(reply, why)
}

func (u *busUser) page(path string) string {
	u.t.Helper()
	resp, err := http.Get(u.url(path))
	must(u.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	must(u.t, err)
	return string(body)
}

const pricesOnRabbitMQ = `
bus: {rabbitmq: %q}
upstreams: {app: {servers: [%q]}}
routes: {price: {match: "GET /price/{sku}", upstream: app, cache: {ttl: forever, tags: ["sku:{sku}"]}}}
groups:
  fresh: {topics: [price.changed], purge: ["sku:{body.sku}"]}
  g: {topics: ["a.>"], max_backlog: 3}
`

// startPrices runs weir before a backend that counts its fetches.
func startPrices(t *testing.T, url string) *busUser {
	var fetches atomic.Int32
	backend := startServer(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, fetches.Add(1)) })
	return &busUser{weir: startWeir(t, pricesOnRabbitMQ, url, backend), t: t}
}

func withPlainClient(t *testing.T, url string) {
	u := startPrices(t, url)
	u.publishSoon("price.changed", `{"sku": 0}`)
	conn, err := amqp.Dial(url)
	must(t, err)
	defer conn.Close()
	ch, err := conn.Channel()
	must(t, err)
	send := func(key, body string) {
		must(t, ch.Publish("weir", key, false, false, amqp.Publishing{Body: []byte(body)}))
	}

	first := u.page("/price/7")
	if send("price.changed", `{"sku": 7}`); !eventually(func() bool { return u.page("/price/7") != first }) {
		t.Error("the event has not purged the cache")
	}

	_, err = ch.QueueDeclare("mine", true, false, false, false, nil)
	must(t, err)
	must(t, ch.QueueBind("mine", "a.own", "weir", false, nil))
	var heard []string
	began := func() { u.publishSoon("a.own", "1"); send("a.plain", "2") }
	for m, err := range client.New(u.api, u.token).Stream(t.Context(), []string{"a.*"}, began) {
		must(t, err)
		if heard = append(heard, m.Topic); m.Topic == "a.plain" {
			break
		}
	}
	if d, _, err := ch.Get("mine", true); err != nil || string(d.Body) != "1" || d.ContentType != "application/json" || len(heard) != 2 {
		t.Errorf("a plain client has got %+v (%v), and a listener %v", d, err, heard)
	}

	send("a.large", strings.Repeat("x", 2<<20))
	send("a.plain", "3")
	if u.settles("g", 3, 1); !u.isRefused("a.own", "4", "max_backlog") {
		t.Error("plain clients' messages do not count toward max_backlog")
	}
	u.gets("g", "1 2 3")

	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "weir.yaml"), fmt.Appendf(nil, "bus: {rabbitmq: %q}", strings.Replace(url, "@", "x@", 1)), 0o600))
	w, err := launch(dir, nil, anyPorts...)
	if err == nil { // the broker has been slow to refuse it
		eventually(func() bool { return strings.Contains(w.stderr(), "Login was refused") })
		must(t, w.stop())
		err = fmt.Errorf("%s", w.stderr())
	}
	if !strings.Contains(err.Error(), "Login was refused") || strings.Contains(err.Error(), rabbittest.Password) {
		t.Errorf("with a wrong password: %v", err)
	}
}

func underAnAlarm(t *testing.T, broker *rabbittest.Broker) {
	u := startPrices(t, broker.NewVhost(t))
	u.publishSoon("a.b", "1")
	broker.MemoryAlarm(t, true)
	defer broker.MemoryAlarm(t, false)
	n := 0
	if !eventually(func() bool { n++; return u.isRefused("unwanted", fmt.Sprint(n), "low on memory") }) {
		t.Fatal("publishers are not refused")
	}
	u.ack("g", u.gets("g", "1")...)
	must(t, u.stop())
}

func withAHungBroker(t *testing.T, broker *rabbittest.Broker) {
	u := startPrices(t, broker.NewVhost(t))
	u.publishSoon("a.b", "1")
	held := u.gets("g", "1")
	late := broker.NewVhost(t)
	broker.Freeze(t)
	if !u.isRefused("a.b", "2", "RabbitMQ") || u.metric("weir_bus_full") != 1 {
		t.Error("a publisher is not refused")
	}
	u.ack("g", held...)
	starter := startPrices(t, late)
	if got := starter.page("/price/7"); got != "1" {
		t.Errorf("a weir that starts meanwhile serves %q", got)
	}
	broker.Thaw(t)
	u.publishSoon("a.b", "2")
	u.publishSoon("a.b", "3")
	u.gets("g", "2 3")
	starter.publishSoon("a.b", "4")
	starter.gets("g", "4")
}
