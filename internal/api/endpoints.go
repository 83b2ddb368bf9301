package api

import (
	"net/http"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/jobs"
	"github.com/weirproxy/weir/internal/message"
)

// Each entry here is both a call's route and its part of the OpenAPI document.

const binary = "application/octet-stream"

func unknown(noun string) detail { return status(404, "There is no such "+noun+".") }

var (
	inFile  = status(409, "It is in the configuration file.")
	stale   = status(409, "The receipts in `stale` stand for no attempt under way. The others have taken effect.")
	unsaved = status(503, "It acts on this node, but could not be stored or passed on to the others.")
	traced  = inHeader("traceparent", "The trace that the work continues (W3C Trace Context).")
	cursor  = inQuery("cursor", text, "That of the page before.")
)

func limit(usual int) detail {
	return inQuery("limit", object{"type": "integer", "minimum": 1, "maximum": client.MaxBatch, "default": usual}, "The most that a page holds.")
}

func (a *API) addNodeCalls(metrics http.Handler) {
	handle := a.section("node", false)
	handle("GET /healthz", "health", "Say that the process runs", nil, answer(liveness))
	handle("GET /readyz", "readiness", "Say whether the node should get traffic", nil, answer(a.readiness), status(503, "It is starting or draining."))
	handle("GET /metrics", "metrics", "Give the metrics, for Prometheus", operators, sends("text/plain", adapt(metrics)))
	handle("GET /v1/openapi.json", "openAPI", "Give this document", anyToken, gives[object](a.serveDocument()))
	handle("GET /v1/status", "status", "Describe the node", operators, answer(func(*call) (client.Status, error) { return a.node.Status(), nil }))
	handle("POST /v1/reload", "reload", "Apply the configuration file again", operators, answer(a.reload),
		status(422, "The file was refused for the faults in `errors`, and the old configuration still runs."))
	handle("GET /debug/pprof/{name...}", "profile", "Give one of Go's profiles, such as heap, goroutine, profile or trace", operators, sends("*/*", adapt(profiles())),
		inQuery("seconds", object{"type": "integer", "minimum": 1}, "How long to record."),
		inQuery("debug", object{"type": "integer"}, "Above 0, the profile is text."),
		status(200, "The profile. This call's errors are plain text, but for those about the token."))

	handle = a.section("gateway", false)
	handle("POST /v1/explain", "explain", "Say what becomes of a request, and why", operators, changeOf(func(c *call) *call { return c }, a.explain))
	handle("POST /v1/purge", "purge", "Drop cached responses", operators,
		change(func(_ string, purge client.Purge) (client.Purged, error) { return a.node.Purge(purge) }), unsaved)
	handle("GET /v1/switches", "listSwitches", "List the routes that are switched", operators,
		answer(func(*call) (client.Switches, error) { return a.node.Switches(), nil }))
	handle("PUT /v1/switches/{route}", "switchRoute", "Degrade a route, or restore it", operators, change(a.node.Switch), unknown("route"), unsaved)
	handle("PATCH /v1/upstreams/{upstream}", "changeUpstream", "Resize a pool or drain servers, on this node", operators,
		change(a.node.ChangeUpstream), unknown("upstream"))
	handle("POST /v1/filters/{filter}", "addToFilter", "Add ids to a filter", operators, change(a.node.AddToFilter),
		unknown("filter"), status(429, "The filter has had too many additions in 24 hours."), unsaved)

	handle = a.section("backups", true)
	handle("GET /v1/backup", "backUp", "Give all that is stored, as one file", operators, sends(binary, a.backUp),
		status(200, "The file. If the backup fails midway, the response is cut."), status(409, "Another backup or restore is under way."))
	handle("POST /v1/restore", "restore", "Add a backup to what is stored", operators, gives[client.Restored](a.restore), takesBytes(binary),
		inQuery("merge", object{"type": "boolean", "default": false}, "Add it though the node holds messages."),
		status(409, "The node holds messages, or another backup or restore is under way."), status(507, "There is too little room for it."))
}

func (a *API) addMessageCalls() {
	handle := a.section("messages", true)
	qos := inQuery("qos", object{"type": "integer", "enum": []int{0, 1, 2}, "default": 1}, "With 0, the reply does not wait for the disk.")
	handle("POST /v1/topics/{topic...}", "publish", "Publish the body as a message, with the request's other fields as its headers",
		tokensWhose("`publish` covers the topic"), gives[client.Published](publish), takesBytes("*/*"), qos, traced,
		inHeader(message.IdempotencyField, "Makes a repeat on the same topic a duplicate, which is not delivered."),
		inHeader(message.KeyField, "Orders the message behind the earlier ones that have the same."),
		inHeader(message.DelayField, "A duration such as 30s, or a number of seconds."),
		status(201, "It is stored."), status(200, "It is a duplicate."))
	handle("POST /v1/messages", "publishBatch", "Publish several messages", tokensWhose("`publish` covers their topics"),
		gives[client.BatchResults](publishBatch), takes[client.Batch], qos, traced, status(200, "Each message is taken or refused by itself."))
	handle("GET /v1/stream", "stream", "Listen to messages as they are published", tokensWhose("`subscribe` covers the topics"),
		sends(exchange.EventStream, a.stream), status(200, "Server-sent events. The `data` of each is a Message, as JSON."),
		param{Name: "topics", In: "query", Required: true, Schema: text, Description: "Patterns with commas between them, such as `order.*,user.>`."}.addTo)

	handle = a.section("groups", true)
	group := unknown("group")
	handle("GET /v1/groups", "listGroups", "List the groups", operators, answer(func(c *call) (client.Groups, error) { return c.bus.Groups(), nil }))
	handle("GET /v1/groups/{group}", "getGroup", "Describe a group", consumers,
		answer(func(c *call) (client.Group, error) { return c.bus.Group(c.name()) }), group)
	handle("PUT /v1/groups/{group}", "putGroup", "Make a group, or replace its keys", operators, changeBus((*bus.Bus).PutGroup), takes[client.GroupKeys], inFile)
	handle("DELETE /v1/groups/{group}", "deleteGroup", "Drop a group with its backlog and dead letters", operators,
		answer(func(c *call) (client.Group, error) { return c.bus.DeleteGroup(c.name()) }), group)
	handle("POST /v1/groups/{group}/pause", "pauseGroup", "Stop a group's deliveries", operators,
		answer(func(c *call) (client.Group, error) { return c.bus.Pause(c.name(), true) }), group)
	handle("POST /v1/groups/{group}/resume", "resumeGroup", "Resume a group's deliveries", operators,
		answer(func(c *call) (client.Group, error) { return c.bus.Pause(c.name(), false) }), group)
	handle("POST /v1/groups/{group}/pull", "pullMessages", "Lease messages", consumers, gives[client.MessageAttempts](pull), mayTake[client.Pull],
		group, status(409, "The group is detached, or weir itself delivers its messages."))
	handle("POST /v1/groups/{group}/ack", "ackMessages", "End attempts as successes", consumers, changeBus(ack), group, stale)
	handle("POST /v1/groups/{group}/nack", "nackMessages", "End attempts as failures", consumers, changeBus(nack), group, stale)
	handle("POST /v1/groups/{group}/extend", "extendMessages", "Make leases last longer", consumers, changeBus(extend), group, stale)
	handle("GET /v1/groups/{group}/dead", "listDeadLetters", "List dead letters, the oldest first", consumers,
		gives[client.DeadLetters](dead), limit(client.MaxBatch), cursor, group,
		status(403, "The token may not make this call. No narrow one may on a group that has a `transform`."))
	handle("POST /v1/groups/{group}/replay", "replayDeadLetters", "Give dead letters back to their group", operators, changeBus((*bus.Bus).Replay), group)
	handle("POST /v1/groups/{group}/discard", "discardDeadLetters", "Drop dead letters", operators, changeBus((*bus.Bus).Discard), group)
}

func (a *API) addJobCalls() {
	handle := a.section("jobs", true)
	job, queue, enqueuers := unknown("job"), unknown("queue"), tokensWhose("`enqueue` lists the queue")
	handle("POST /v1/jobs", "addJob", "Add a job, and perhaps wait for its end", enqueuers, gives[client.Job](addJob), takes[client.NewJob], traced,
		inHeader(message.IdempotencyField, "In place of `idempotency_key`."),
		status(201, "It is stored, and `Location` has its path."), status(200, "It repeats this job's idempotency key."),
		queue, status(409, "The queue is detached."), status(422, "The idempotency key is that of a job with another payload."))
	handle("GET /v1/jobs", "listJobs", "List jobs, the newest first", operators, gives[client.Jobs](listJobs),
		inQuery("queue", text, "Only those of this queue."), inQuery("state", reference("State"), "Only those in this state."), limit(jobsPage), cursor, queue)
	handle("GET /v1/jobs/{id}", "getJob", "Describe a job", tokensWhose("`enqueue` or `consume` lists the queue"), gives[client.Job](getJob),
		inQuery("wait", text, "Delays the reply until the job has ended, for at most this long, such as 5s."), job)
	handle("POST /v1/jobs/{id}/cancel", "cancelJob", "Cancel a job", enqueuers, changeJob((*jobs.Jobs).Cancel), job, status(409, "It has succeeded or failed."))
	handle("POST /v1/jobs/{id}/retry", "retryJob", "Queue a job again", operators, changeJob((*jobs.Jobs).Retry),
		job, status(409, "It has neither failed nor been cancelled."))

	handle = a.section("queues", true)
	handle("GET /v1/queues", "listQueues", "List the queues", operators, answer(func(c *call) (client.Queues, error) { return c.jobs.Queues(), nil }))
	handle("GET /v1/queues/{queue}", "getQueue", "Describe a queue", consumers,
		answer(func(c *call) (client.Queue, error) { return c.jobs.Queue(c.name()) }), queue)
	handle("PUT /v1/queues/{queue}", "putQueue", "Make a queue, or replace its keys", operators, changeJobs((*jobs.Jobs).PutQueue), takes[client.QueueKeys], inFile)
	handle("DELETE /v1/queues/{queue}", "deleteQueue", "Drop a queue, and cancel its jobs", operators,
		answer(func(c *call) (client.Queue, error) { return c.jobs.DeleteQueue(c.name(), c.by()) }), queue)
	handle("POST /v1/queues/{queue}/pause", "pauseQueue", "Stop a queue's deliveries", operators,
		answer(func(c *call) (client.Queue, error) { return c.jobs.Pause(c.name(), true) }), queue)
	handle("POST /v1/queues/{queue}/resume", "resumeQueue", "Resume a queue's deliveries", operators,
		answer(func(c *call) (client.Queue, error) { return c.jobs.Pause(c.name(), false) }), queue)
	handle("POST /v1/queues/{queue}/pull", "pullJobs", "Lease jobs", consumers, gives[client.JobAttempts](pullJobs), mayTake[client.JobPull],
		queue, status(409, "The queue is detached, or weir pushes its jobs."))
	handle("POST /v1/queues/{queue}/ack", "ackJobs", "End attempts as successes, with their results", consumers,
		gives[client.Extended](ackJobs), takes[client.JobAck], queue, stale)
	handle("POST /v1/queues/{queue}/nack", "nackJobs", "End attempts as failures", consumers, changeJobs(nackJobs), queue, stale)
	handle("POST /v1/queues/{queue}/extend", "extendJobs", "Make leases last longer, and report progress", consumers, changeJobs(extendJobs), queue, stale)
}
