package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
)

var faultSeed = flag.Uint64("seed", 0, "the seed of the fault tests' choices; 0 picks one")

// Attempts do not run out, since a message that died unseen would be out of order when it is replayed.
const faultConfig = `
bus: {dedupe: 1h}
upstreams: {app: {servers: [%q], breaker: {cooldown: 100ms}}}
routes:
  read: {match: GET /read, upstream: app}
  order: {match: POST /order.made, publish: order.made}
groups:
  all: {topics: ["order.*", "pay.*"], lease: 5s, retry: &retry {attempts: 1000, backoff: 10ms, max_backoff: 50ms}}
  exact: {topics: [order.made, "pay.*"], qos: 2, lease: 5s, retry: *retry}
  expiring: {topics: [order.sent], expires: 2s, lease: 5s, retry: *retry}
  pushed: {topics: [order.sent], push: {upstream: app, path: /hook}, retry: *retry}
  relay: {topics: [pay.made], forward: audit.pay}
  forwarded: {topics: ["audit.*"], qos: 2, lease: 5s, retry: *retry}
`

const faultExact, faultExpiring, faultPushed, faultForwarded = "exact", "expiring", "pushed", "forwarded"

var (
	faultTopics    = []string{"order.made", "order.sent", "order.read", "pay.made", "unwanted"}
	faultPulled    = []string{"all", faultExact, faultExpiring, faultForwarded}
	faultAudiences = map[string][]string{
		"order.made": {"all", faultExact},
		"order.sent": {"all", faultExpiring, faultPushed},
		"order.read": {"all"},
		"pay.made":   {"all", faultExact, faultForwarded},
	}
)

// faultTraffic is publishers and consumers who use all that the bus stores, and keep a ledger.
type faultTraffic struct {
	*faultRig
	ledger  faultLedger
	seed    uint64
	streams atomic.Uint64
	padding int // the most in a body
	// gentle makes consumers ack all that they get, and keeps delays short.
	gentle atomic.Bool

	accepted, refused, unanswered, acks, replayed atomic.Int64
	slowest                                       atomic.Int64 // of the refusals
}

type faultBody struct {
	Serial  int
	Padding string
}

func newFaultTraffic(t *testing.T, data string, padding int) *faultTraffic {
	f := &faultTraffic{seed: *faultSeed, padding: padding}
	if f.seed == 0 {
		f.seed = rand.Uint64()
	}
	t.Logf("-seed %d", f.seed)
	backend := httptest.NewServer(http.HandlerFunc(f.serve))
	t.Cleanup(backend.Close)
	f.faultRig = newFaultRig(t, data, fmt.Sprintf(faultConfig, backend.URL))
	return f
}

func (f *faultTraffic) dice() *rand.Rand { return rand.New(rand.NewPCG(f.seed, f.streams.Add(1))) }

// crew runs some workers until stop is called, or the test ends.
func (f *faultTraffic) crew(workers ...func(context.Context, *rand.Rand)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, work := range workers {
		dice := f.dice()
		running.Go(func() { work(ctx, dice) })
	}
	stop = func() { cancel(); running.Wait() }
	f.t.Cleanup(stop)
	return stop
}

func (f *faultTraffic) publishers() (stop func()) {
	return f.crew(f.publish, f.publish, f.publish, f.publish)
}

func (f *faultTraffic) consumers() (stop func()) {
	workers := []func(context.Context, *rand.Rand){f.replay}
	for _, group := range append([]string{"all", faultExact}, faultPulled...) {
		workers = append(workers, func(ctx context.Context, dice *rand.Rand) { f.consume(ctx, dice, group) })
	}
	return f.crew(workers...)
}

const faultPause = 10 * time.Millisecond

type faultDraft struct {
	client.Publication
	serial int
}

func (f *faultTraffic) publish(ctx context.Context, dice *rand.Rand) {
	var past []faultDraft // confirmed, with an idempotency key
	for name, round := dice.Uint32(), 0; ctx.Err() == nil; round++ {
		drafts := make([]faultDraft, []int{1, 1, 1, 5, 40}[dice.IntN(5)])
		for i := range drafts {
			drafts[i] = f.draft(dice, fmt.Sprint(name, "-", round/20, "-", dice.IntN(8)))
		}
		if len(past) > 0 && dice.IntN(5) == 0 {
			drafts = append(drafts, past[len(past)-1-dice.IntN(1+dice.IntN(len(past)))])
		}
		for len(drafts) > 0 && ctx.Err() == nil {
			time.Sleep(time.Duration(dice.Int64N(int64(2 * faultPause))))
			if f.ready.Load() == nil {
				continue
			}
			var again []faultDraft
			for i, confirmed := range f.send(dice, drafts) {
				switch d := drafts[i]; {
				case d.IdempotencyKey == "":
				case confirmed:
					past = append(past, d)
				default:
					again = append(again, d)
				}
			}
			drafts = again
		}
	}
}

func (f *faultTraffic) draft(dice *rand.Rand, key string) (d faultDraft) {
	d.Topic = faultTopics[dice.IntN(len(faultTopics))]
	switch n := dice.IntN(20); {
	case n < 6:
		d.Key = key
	case n == 6:
		d.Delay = client.Duration(fmt.Sprint(1+dice.IntN(1500), "ms"))
	case n == 7 && dice.IntN(10) == 0 && !f.gentle.Load(): // long enough to be moved once while it waits
		d.Delay = "4100ms"
	}
	if d.serial = f.ledger.add(d.Topic, d.Key); dice.IntN(2) == 0 {
		d.IdempotencyKey = strconv.Itoa(d.serial)
	}
	d.Body, _ = json.Marshal(faultBody{d.serial, strings.Repeat("x", dice.IntN(f.padding))})
	return d
}

// send reports which messages are confirmed.
func (f *faultTraffic) send(dice *rand.Rand, drafts []faultDraft) (confirmed []bool) {
	var reply faultReply
	batch := client.BatchResults{Results: make([]client.Published, len(drafts))}
	if d := drafts[0]; len(drafts) == 1 {
		path := "/v1/topics/" + d.Topic
		// The route's idempotency keys are apart from the API's, so a message keeps to one of them.
		if d.Topic == "order.made" && d.IdempotencyKey == "" && d.Key == "" && d.Delay == "" && dice.IntN(2) == 0 {
			path = "/" + d.Topic
		}
		reply = f.post(path, d.Body, "Idempotency-Key", d.IdempotencyKey, "Weir-Key", d.Key, "Weir-Delay", string(d.Delay))
		reply.into(&batch.Results[0])
	} else {
		var messages client.Batch
		for _, d := range drafts {
			messages.Messages = append(messages.Messages, d.Publication)
		}
		reply = f.post("/v1/messages", messages)
		reply.into(&batch)
	}
	f.judge(reply)
	for i, result := range batch.Results {
		confirmed = append(confirmed, result.ID != "")
		switch e := (faultEvent{kind: faultConfirmed, serial: drafts[i].serial, id: result.ID}); {
		case result.Duplicate:
			e.kind = faultDuplicate
			f.ledger.record(e)
		case result.ID != "":
			if f.ledger.record(e); faultAudiences[drafts[i].Topic] != nil {
				f.accepted.Add(1)
			}
		}
	}
	return confirmed
}

// judge lets a publisher be refused only by a 503 with Retry-After.
func (f *faultTraffic) judge(reply faultReply) {
	switch {
	case reply.err != nil:
		f.unanswered.Add(1)
	case reply.status == http.StatusServiceUnavailable && reply.header.Get("Retry-After") != "":
		f.refused.Add(1)
		for old := f.slowest.Load(); int64(reply.took) > old && !f.slowest.CompareAndSwap(old, int64(reply.took)); {
			old = f.slowest.Load()
		}
	case !reply.ok():
		f.t.Errorf("a publisher got %v", reply)
	}
}

// A faultFate is what a consumer does with some messages in a thousand. It acks the rest.
type faultFate struct {
	share  int
	call   string
	fields map[string]any
}

var faultFates = []faultFate{
	{20, "nack", nil},
	{10, "nack", map[string]any{"delay": "1500ms"}},
	{10, "nack", map[string]any{"requeue": false}},
	{3, "extend", map[string]any{"lease": "1s"}},
	{3, "extend", map[string]any{"lease": "1h"}}, // which hangs until weir restarts
}

// So long a retry waits on disk. It comes back sooner in a group whose messages expire.
var faultLongRetry = faultFate{50, "nack", map[string]any{"delay": "5m"}}

func (f *faultTraffic) consume(ctx context.Context, dice *rand.Rand, group string) {
	fates := faultFates
	if group == faultExpiring {
		fates = append([]faultFate{faultLongRetry}, fates...)
	}
	for ctx.Err() == nil {
		asked := f.ledger.now()
		messages, reply := f.pull(group, 1+dice.IntN(300))
		if reply.err == nil && !reply.ok() {
			f.t.Errorf("a pull got %v", reply)
		}
		serials, receipts := map[string]int{}, make([][]string, len(fates)+1)
		for _, m := range messages {
			var body faultBody
			if err := json.Unmarshal(m.Body, &body); err != nil || strings.Trim(body.Padding, "x") != "" {
				f.t.Errorf("a message is damaged: %.200s", m.Body)
			}
			f.ledger.record(faultEvent{kind: faultDelivered, serial: body.Serial, group: group, id: m.ID, published: m.Published, asked: asked})
			fate := 0
			for n := dice.IntN(1000); fate < len(fates) && (n >= fates[fate].share || f.gentle.Load()); fate++ {
				n -= fates[fate].share
			}
			serials[m.Receipt], receipts[fate] = body.Serial, append(receipts[fate], m.Receipt)
		}
		for i, fate := range fates {
			if len(receipts[i]) > 0 {
				call := map[string]any{"receipts": receipts[i]}
				maps.Copy(call, fate.fields)
				f.post("/v1/groups/"+group+"/"+fate.call, call)
			}
		}
		if f.ack(group, receipts[len(fates)], serials); len(messages) < 10 {
			time.Sleep(faultPause / 2)
		}
	}
}

func (f *faultTraffic) ack(group string, receipts []string, serials map[string]int) {
	if len(receipts) == 0 {
		return
	}
	reply, kind := f.post("/v1/groups/"+group+"/ack", client.Receipts{Receipts: receipts}), faultAcked
	var problem client.Error
	switch {
	case reply.err == errFaultDown: //nolint:errorlint // it is never wrapped
		return
	case reply.err != nil || reply.status == http.StatusServiceUnavailable:
		kind = faultMaybeAcked
	case !reply.ok() && (reply.status != http.StatusConflict || json.Unmarshal(reply.body, &problem) != nil):
		f.t.Errorf("an ack got %v", reply)
	}
	for _, receipt := range receipts {
		if !slices.Contains(problem.Stale, receipt) {
			f.ledger.record(faultEvent{kind: kind, serial: serials[receipt], group: group})
			f.acks.Add(1)
		}
	}
}

// replay gives dead letters back, all at once or by id.
func (f *faultTraffic) replay(ctx context.Context, dice *rand.Rand) {
	for ; ctx.Err() == nil; time.Sleep(5 * faultPause) {
		path := "/v1/groups/" + append([]string{faultPushed}, faultPulled...)[dice.IntN(len(faultPulled)+1)]
		var which client.Selection
		if dead := (client.DeadLetters{}); dice.IntN(3) == 0 && f.ask(http.MethodGet, path+"/dead?limit=3", nil).into(&dead) {
			for _, m := range dead.Messages {
				which.IDs = append(which.IDs, m.ID)
			}
		}
		if done := (client.Selected{}); f.post(path+"/replay", which).into(&done) {
			f.replayed.Add(int64(*done.Replayed))
		}
	}
}

// serve is the backend, which takes pushes and answers reads.
func (f *faultTraffic) serve(w http.ResponseWriter, req *http.Request) {
	var body faultBody
	if json.NewDecoder(req.Body).Decode(&body) != nil {
		return
	}
	f.ledger.record(faultEvent{kind: faultDelivered, serial: body.Serial, group: faultPushed, id: req.Header.Get("Idempotency-Key")})
	switch n := rand.IntN(100); {
	case n > 1 || f.gentle.Load():
		f.ledger.record(faultEvent{kind: faultAcked, serial: body.Serial, group: faultPushed})
	case n == 1:
		w.WriteHeader(http.StatusInternalServerError)
	default:
		w.WriteHeader(http.StatusUnprocessableEntity)
	}
}

// drain consumes until the bus says that nothing is left, and has given back the room.
func (f *faultTraffic) drain() {
	f.t.Helper()
	f.gentle.Store(true)
	defer f.consumers()()
	f.await("the bus is empty", func() bool {
		status := f.bus()
		return status.Delayed == 0 && status.Bytes == 0 && !slices.ContainsFunc(status.Groups, func(g client.Group) bool {
			return g.Backlog != 0 || g.BacklogBytes != 0 || g.InFlight != 0 || g.Dead != 0
		})
	})
}

// audit drains the bus, and fails if the ledger shows a broken promise.
func (f *faultTraffic) audit() {
	f.t.Helper()
	f.drain()
	if faults := f.ledger.check(); len(faults) > 0 {
		f.t.Errorf("%d faults, among them:\n%s", len(faults), strings.Join(faults[:min(len(faults), 20)], "\n"))
	}
	f.t.Logf("%d messages confirmed, %d repeats known as duplicates, %d calls unanswered and %d refused; %d deliveries, %d acks, %d dead letters replayed",
		f.ledger.count(faultConfirmed), f.ledger.count(faultDuplicate), f.unanswered.Load(), f.refused.Load(),
		f.ledger.count(faultDelivered), f.ledger.count(faultAcked), f.replayed.Load())
}
