package main

import (
	"context"
	"slices"
)

// The load is the same wherever throughput is measured.
const (
	connections = 64
	urls        = 1000
)

// A scenario is one kind of request, or of traffic on a bus. Its exported fields reach the peers'
// configurations, so that a peer pays for no feature the scenario leaves unused.
type scenario struct {
	name  string
	title string
	path  string

	run       func(context.Context, contest) (tables string, err error)
	rows      []row // Every server as it comes, if there are none.
	maxRounds int   // For a scenario whose rounds are long.

	Cache bool // Each server has its cache on.
	hits  bool // Replies must come from the cache; otherwise all must come from the origin.
	Gzip  bool // Requests accept gzip, and replies must use it.

	Parts int               // A reply is a page of so many parts.
	pages int               // In place of urls, if not 0.
	trace func(setup) trace // The requests, where they ask for items.

	Crowded   bool // There are more connections than nginx has room for otherwise.
	Impatient bool // Clients get clientTimeout for a header, a pause in a body and a pause in reading.

	messageSize int // In bytes, where the scenario is one of the bus.
	messages    int // In a fill.
	inFlight    int // Messages unconfirmed while filling, and a group's unacknowledged while draining.

	Jobs   bool // The bus carries jobs in queues, in place of messages for groups.
	Writes bool // They come as requests to a route.

	// targets holds, by row, the multiple of its requests per CPU second that weir aims for.
	// For a bus it holds, by peer, the multiple of its best messages a second.
	targets map[string]float64
	// note tells the table's reader where the servers differ in kind.
	note string
}

var scenarios = []scenario{
	{
		name: "hit", run: throughput, title: "1 KB from the cache", path: "/small", Cache: true, hits: true,
		targets: map[string]float64{"nginx": 1.3, "varnish": 2, "varnish-nolog": 2, "haproxy": 1},
		note:    "nginx keeps its cache in files on a memory file system, which its memory figure leaves out.",
	},
	{
		name: "gzip", run: throughput, title: "14 KB from the cache, compressed", path: "/large", Cache: true, hits: true, Gzip: true,
		targets: map[string]float64{"varnish": 2, "varnish-nolog": 2},
		note:    "nginx and HAProxy compress on every hit, so only Varnish compares like for like.",
	},
	{
		name: "pass", run: throughput, title: "1 KB on a route with no cache", path: "/pass",
		targets: map[string]float64{"nginx": 1},
		note:    "Only weir adds forwarding fields and a request id, and keeps metrics by route.",
	},
	{
		name: "uncacheable", run: throughput, title: "1 KB marked no-store, with the cache on", path: "/pass", Cache: true,
		note: "Each server finds out from the replies that they cannot be stored.",
	},
	{
		name: "floor", run: throughput, title: "1 KB from the cache, beside a server that only reads and writes", path: "/small", Cache: true, hits: true,
		rows: []row{{subject, setup{}}, {floorCommand, setup{}}},
	},
	widthScenario("bodies", "from 100 B to 10 MB", bodyVariations),
	widthScenario("clients", "headers, connections and cores", clientVariations),
	widthScenario("keys", "many keys, and misses", keyVariations),
	widthScenario("features", "routes, logs, purges and traces", featureVariations),
	{
		name: "guarded", run: guarded, title: "1 KB from the cache, behind guards", path: "/small", Cache: true, hits: true,
		rows: []row{
			{subject, setup{}},
			{subject, setup{Guard: checks}},
			{subject, setup{Guard: agents}},
			{subject, setup{Guard: tokens}},
			{"nginx", setup{}},
			{"nginx", setup{Guard: checks}},
		},
		note: "`checks` is a list of 100,000 addresses, parameter checks and a rate limit by address.\n" +
			"`agents` is a list of 100,000 user agents, and `jwt` an HS256 token.",
	},
	{
		name: "tls", run: throughput, title: "1 KB from the cache, over TLS", path: "/small", Cache: true, hits: true,
		rows: pairs(setup{Protocol: overTLS}),
	},
	{
		name: "h2", run: throughput, title: "1 KB from the cache, over HTTP/2", path: "/small", Cache: true, hits: true,
		rows: pairs(setup{Protocol: overH2}),
	},
	{
		name: "page", run: throughput, title: "five parts of 1 KB from the cache", path: "/page5", Cache: true, hits: true,
		Parts: 5, rows: pageRows, targets: pageTargets,
	},
	{
		name: "page30", run: throughput, title: "30 parts of 1 KB from the cache", path: "/page30", Cache: true, hits: true,
		Parts: 30, pages: 500, rows: pageRows, targets: pageTargets,
		note: "There are 500 pages, so that nginx can keep the file of every part open.",
	},
	{
		name: "page-gzip", run: throughput, title: "five parts of 1 KB from the cache, compressed", path: "/page5", Cache: true, hits: true,
		Parts: 5, Gzip: true, rows: pageRows, targets: pageTargets,
		note: "weir keeps the compressed forms of recent pages, while nginx compresses each time.",
	},
	{
		name: "batch", run: batch, title: "20 ids at a time, of 100,000", Cache: true, hits: true, trace: batchTrace,
		rows: []row{
			{subject, setup{Memory: batchMemory}},
			{"nginx", setup{Memory: batchMemory}},
			{"nginx", setup{Memory: batchMemory, Trace: sorted}},
		},
	},
	{
		name: "policies", run: policies, title: "hit ratios of a cache far smaller than its keys", Cache: true, trace: policyTrace,
		rows: policyRows("tinylfu", "lru", "lfu", "fifo"),
	},
	{
		name: "tier", run: tier, title: "hits from a shared store", Cache: true, hits: true, trace: tierTrace,
		rows: tierRows(),
	},
	{
		name: "surge", run: surge, title: "ten times what the backend can serve", path: "/pass", Crowded: true, maxRounds: 3,
		rows: []row{{subject, setup{Pool: autoPool}}, {"nginx", setup{}}, {"nginx", setup{Pool: tunedPool}}},
		note: "nginx's `max_conns` is tuned by hand for this very backend. weir is told nothing about it.",
	},
	{
		name: "failover", run: failover, title: "one of three backends is killed", path: "/pass", maxRounds: 3,
		rows: pairs(setup{}),
	},
	{
		name: "idle", run: idle, title: "15,000 idle connections", path: "/small", Cache: true, Crowded: true, maxRounds: 3,
		rows: pairs(setup{}, setup{Protocol: overTLS}, setup{Protocol: overH2}),
		note: "nginx sets aside a slot for each connection when it starts, which counts under \"before\".",
	},
	{
		name: "slow", run: slow, title: "hits beside 2,000 slow clients", path: "/small", Cache: true, hits: true,
		Impatient: true, maxRounds: 3, rows: pairs(setup{}),
		note: "Both servers time the pauses in a body, so one that keeps trickling outlasts the timeout.",
	},
	{
		name: "bus", run: flow, title: "256-byte messages, 1,000 in flight", maxRounds: 5,
		messageSize: smallMessage, messages: 500_000, inFlight: 1000,
		rows:    flowRows(traffic{Coalesced: true}),
		targets: map[string]float64{busPeer: 2},
	},
	{
		name: "publishers", run: publishers, title: "256-byte messages, each publisher waiting for its confirm", maxRounds: 3,
		messageSize: smallMessage, inFlight: 1000,
		rows: slices.Concat(publisherRows(1), publisherRows(16), publisherRows(256)),
		note: "RabbitMQ has no idempotency keys, so weir's rows with keys are set against its plain ones.",
	},
	{
		name: "large", run: flow, title: "64 KB messages, 128 in flight", maxRounds: 5,
		messageSize: largeMessage, messages: 10_000, inFlight: 128,
		rows: flowRows(traffic{}),
	},
	{
		name: "push", run: push, title: "a backlog posted to a backend", maxRounds: 5,
		messageSize: smallMessage, messages: 200_000, inFlight: 1000,
		rows: pairsOnBus(traffic{Concurrency: 16}, traffic{Concurrency: 64}),
		note: "RabbitMQ cannot push over HTTP, so a relay does. Its CPU time and memory are left out of RabbitMQ's.",
	},
	{
		name: "latency", run: delay, title: "from publish to delivery, at a steady rate", maxRounds: 5,
		messageSize: smallMessage, inFlight: 1000,
		rows: slices.Concat(delayRows(1000), delayRows(10_000)),
	},
	{
		name: "backlog", run: backlog, title: "a long backlog, through two restarts", maxRounds: 1,
		messageSize: smallMessage, messages: 5_000_000, inFlight: 1000,
		rows: loads(subject, traffic{Connections: 2}), note: backlogNote,
	},
	{
		name: "backlog-singly", run: backlog, title: "a long backlog from single publishers", maxRounds: 1,
		messageSize: smallMessage, messages: 5_000_000, inFlight: 1000,
		rows: loads(subject, traffic{Publishers: 256}), note: backlogNote,
	},
	{
		name: "groups", run: flow, title: "256-byte messages for many groups", maxRounds: 3,
		messageSize: smallMessage, messages: 500_000, inFlight: 1000,
		rows: loads(subject, traffic{Groups: 1, Connections: 2}, traffic{Groups: 10, Connections: 2},
			traffic{Groups: 200, Connections: 2}, traffic{Groups: 200, OwnTopics: true, Connections: 2}),
		note: "Draining counts a message once for each group that gets it.",
	},
	{
		name: "costs", run: costs, title: "what fsync, confirms, acks and replication cost", maxRounds: 3,
		messageSize: smallMessage, messages: 200_000, inFlight: 1000, rows: costRows(),
		note: "The nodes of a cluster share the two cores and the one disk, so each write is synced there three times.",
	},
	{
		name: "jobs", run: flow, title: "256-byte jobs, enqueued singly and then worked", maxRounds: 3,
		Jobs: true, messageSize: smallMessage, messages: 100_000,
		rows: jobRows(256), targets: map[string]float64{jobPeer: 2},
		note: "River is a library in the benchmark's own process, so its CPU time and memory are PostgreSQL's alone.\n" +
			"For River a connection is a client that fetches and completes jobs. All of them share the pool.",
	},
	{
		name: "call", run: calls, title: "the round trip of a job that is waited for", maxRounds: 3,
		Jobs: true, messageSize: smallMessage, messages: 5000,
		rows: slices.Concat(callRows(1), callRows(16)),
	},
	{
		name: "records", run: records, title: "finding jobs among many, in mixed states", maxRounds: 1,
		Jobs: true, messageSize: smallMessage, messages: 1_000_000, inFlight: 1000,
		rows: loads(subject, traffic{Publishers: 256, Groups: 4}), note: backlogNote,
	},
	{
		name: "writes", run: publishers, title: "256-byte writes to a route with a queue", maxRounds: 3,
		Jobs: true, Writes: true, messageSize: smallMessage, inFlight: 1000,
		rows: loads(subject, traffic{Publishers: 256}, traffic{Publishers: 256, Keyed: true}),
	},
}

// Bus reports whether the scenario is one of messages or jobs.
func (sc scenario) Bus() bool { return sc.messageSize > 0 }

func (sc scenario) String() string { return sc.name }
