package faults

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/rabbittest"
)

// A layout says what a system is made of. Several nodes are a cluster, unless they have NATS servers.
type layout struct {
	nodes, servers int
	rabbitMQ       bool
}

// A system is the processes of one run, on their network.
type system struct {
	*recorder
	t       *testing.T
	dir     string
	network *network
	nodes   []*process
	servers []*process
	rabbit  *rabbittest.Broker

	seed    uint64
	streams atomic.Uint64
}

const (
	token                            = "a-token-for-the-fault-tests"
	gatewayPort, apiPort, originPort = ":8080", ":8081", ":9000"

	orders, bursts, pageEvents = "order.made", "burst.made", "page.changed"
	ticks, purger              = "ticks", "purger"
)

var lanes = []lane{
	{Name: "plain", Inlet: orders},
	{Name: "exact", Inlet: orders, Exact: true},
	{Name: "pushed", Inlet: orders, Pushed: true},
	{Name: "paced", Inlet: bursts, Rate: 25},
	{Name: "narrow", Inlet: bursts, Concurrency: 2},
	{Name: "worked", Inlet: "worked", IsQueue: true, Exact: true},
	{Name: "called", Inlet: "called", IsQueue: true, Exact: true, Pushed: true},
	{Name: ticks, Inlet: ticks, IsQueue: true, Exact: true, Pushed: true},
}

// Attempts do not run out, since a dead letter would free its key.
const nodeConfig = `
listen: {ip}:8080
api: {listen: "{ip}:8081", token: {token}}
bus: {dedupe: 1h, {bus}}
upstreams: {origin: {servers: ["http://{origin}"]}, hooks: {servers: ["http://{origin}"], breaker: {cooldown: 100ms}}}
routes:
  page: {match: "GET /page/{page}", upstream: origin, cache: {ttl: forever, tags: ["page:{page}"]}}
  order: {match: POST /write/order.made, publish: order.made}
  worked: {match: POST /write/worked, queue: worked}
  called: {match: POST /write/called, queue: called}
groups:
  plain: {topics: [order.made], lease: 2s, retry: &retry {attempts: 1000, backoff: 10ms, max_backoff: 50ms}}
  exact: {topics: [order.made], qos: 2, lease: 2s, retry: *retry}
  pushed: {topics: [order.made], push: {upstream: hooks, path: /write/pushed}, retry: *retry}
  paced: {topics: [burst.made], rate: 25/s, lease: 2s, retry: *retry}
  narrow: {topics: [burst.made], concurrency: 2, lease: 2s, retry: *retry}
  purger: {topics: [page.changed], purge: ["page:{body.n}"], retry: *retry}
queues:
  worked: {lease: 2s, retry: *retry}
  called: {push: {upstream: hooks, path: /write/called}, retry: *retry}
  ticks: {push: {upstream: hooks, path: /write/ticks}, retry: *retry}
schedules:
  tick: {every: 1s, queue: ticks}
`

const serverConfig = `
server_name: %s
listen: %s:4222
http: %[2]s:8222
jetstream {store_dir: data, sync_interval: always}
cluster {name: faults, listen: %[2]s:6222, routes: [%s]}
`

// newSystem makes the hosts and their files, and starts nothing but RabbitMQ.
func newSystem(t *testing.T, l layout) *system {
	s := &system{t: t, network: newNetwork(t), seed: *seed}
	s.recorder = &recorder{history: history{Start: time.Now(), Terms: terms{Lanes: lanes, Tick: time.Second, RabbitMQ: l.rabbitMQ}}}
	if s.seed == 0 {
		s.seed = rand.Uint64()
	}
	t.Logf("-seed %d; times count from %s", s.seed, s.Start.Format("15:04:05.000"))
	var err error
	s.dir, err = os.MkdirTemp("", "weir-"+t.Name()+"-")
	must(t, err)
	t.Cleanup(s.close)
	for i := range l.nodes {
		s.nodes = append(s.nodes, s.newProcess(string(rune('a'+i)), apiPort+"/readyz", "weir", "run", "-c", "config"))
	}
	for i := range l.servers {
		s.servers = append(s.servers, s.newProcess(fmt.Sprint("nats", i+1), ":8222/varz", "nats-server", "-c", "config"))
	}
	if l.rabbitMQ {
		s.startRabbit()
	}
	for _, p := range s.servers {
		s.configure(p, fmt.Sprintf(serverConfig, p.name, p.ip, addresses(`"nats://%s:6222"`, except(s.servers, p))))
	}
	for _, p := range s.nodes {
		s.configure(p, strings.NewReplacer("{ip}", p.ip, "{token}", token, "{origin}", bridgeIP+originPort, "{bus}", s.busKeys(p)).Replace(nodeConfig))
	}
	return s
}

func (s *system) newProcess(name, probe, program string, args ...string) *process {
	p := &process{host: s.network.addHost(name), t: s.t, recorder: s.recorder, dir: filepath.Join(s.dir, name)}
	p.args, p.probe = append([]string{filepath.Join(programs, program)}, args...), "http://"+p.ip+probe
	return p
}

func (s *system) configure(p *process, config string) {
	must(s.t, os.Mkdir(p.dir, 0o700))
	must(s.t, os.WriteFile(filepath.Join(p.dir, "config"), []byte(config), 0o600))
}

func (s *system) busKeys(p *process) string {
	var keys []string
	if len(s.servers) > 0 {
		keys = append(keys, fmt.Sprintf("nats: {url: [%s]}", addresses(`"nats://%s:4222"`, s.servers)))
	} else if len(s.nodes) > 1 {
		keys = append(keys, fmt.Sprintf(`cluster: {name: %s, listen: "%s:6222", peers: [%s], secret: a-secret-for-the-fault-tests}`,
			p.name, p.ip, addresses(`"%s:6222"`, except(s.nodes, p))))
	}
	if s.rabbit != nil {
		keys = append(keys, fmt.Sprintf("rabbitmq: %q", s.rabbitURL()))
	}
	return strings.Join(keys, ", ")
}

func addresses(format string, processes []*process) string {
	var list []string
	for _, p := range processes {
		list = append(list, fmt.Sprintf(format, p.ip))
	}
	return strings.Join(list, ", ")
}

func except(all []*process, some ...*process) []*process {
	return filter(all, func(p *process) bool { return !slices.Contains(some, p) })
}

func (s *system) processes() []*process { return slices.Concat(s.nodes, s.servers) }

func (s *system) dice() *rand.Rand { return rand.New(rand.NewPCG(s.seed, s.streams.Add(1))) }

// close ends the processes. After a failure it leaves their logs and data, and the history.
func (s *system) close() {
	for _, p := range s.processes() {
		p.end()
	}
	if !s.t.Failed() && !*keep {
		must(s.t, os.RemoveAll(s.dir))
		return
	}
	text, err := json.Marshal(s.sofar())
	must(s.t, err)
	lines := strings.ReplaceAll(string(text), `},{"`, "},\n{\"")
	must(s.t, os.WriteFile(filepath.Join(s.dir, "history.json"), []byte(lines), 0o600))
	s.t.Logf("the history and the logs are in %s", s.dir)
}
