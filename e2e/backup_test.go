package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/backup"
	"github.com/weirproxy/weir/internal/stream"
)

// command runs weir against the node, and returns all that it prints.
func (u *busUser) command(args ...string) (string, error) {
	cmd := exec.Command("weir", args...)
	cmd.Dir, cmd.Env = u.cmd.Dir, []string{"GORACE=atexit_sleep_ms=0", "WEIR_API=" + u.api, "WEIR_TOKEN=" + u.token}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// prints requires a command to succeed or fail, and to print what matches a pattern.
func (u *busUser) prints(succeeds bool, pattern string, args ...string) {
	u.t.Helper()
	if out, err := u.command(args...); (err == nil) != succeeds || !matches(pattern, out) {
		u.t.Fatalf("weir %s: %v, and want %s in:\n%s", args, err, pattern, out)
	}
}

func (u *busUser) backUp() (file string) {
	u.t.Helper()
	file, err := u.call(http.MethodGet, "/v1/backup", "")
	must(u.t, err)
	return file
}

func (u *busUser) refusesRestore(status int, pattern, file string) {
	u.t.Helper()
	if got := ask[client.Error](u, status, "POST /v1/restore", file); !matches(pattern, got.Detail) {
		u.t.Fatalf("got %q, want %s", got.Detail, pattern)
	}
}

// another starts a second node in the same test.
func (u *busUser) another(config string) *busUser {
	return &busUser{weir: startWeir(u.t, "%s", config), t: u.t}
}

const backedUp = `
bus: {history: 15000d}
upstreams: {app: {servers: ["http://127.0.0.1:1"]}}
filters: {skus: {source: weir.yaml}}
routes:
  site: {match: /, upstream: app}
  orders: {match: POST /orders, queue: writes}
schedules: {rare: {cron: "0 3 29 2 *", queue: q}}
`

const (
	atSource = backedUp + "groups: {g: {topics: [t]}, once: {topics: [money], qos: 2}, gone: {topics: [t]}}\nqueues: {q: {}, writes: {}, left: {}}"
	atTarget = backedUp + "groups: {g: {topics: [other]}, once: {topics: [money], qos: 2}, new: {topics: [t]}}\nqueues: {q: {}, writes: {}}"
)

// storeOneOfEach returns the Location of a queued write.
func (u *busUser) storeOneOfEach() (location string) {
	ask[any](u, http.StatusOK, "PUT /v1/groups/made", `{"topics": ["t"], "transform": "-body"}`)
	ask[any](u, http.StatusOK, "POST /v1/groups/made/pause", "")
	ask[any](u, http.StatusOK, "PUT /v1/queues/made", `{"lease": "7m"}`)
	for i := range 6 {
		u.publish("t", fmt.Sprint(i+1), "Weir-Key", fmt.Sprint("k", min(i, 4)), "X-N", fmt.Sprint(i+1), "Idempotency-Key", fmt.Sprint(i+1))
	}
	m := u.gets("g", "1 2 3")
	u.ack("g", m[1])
	u.nack("g", `"requeue": false, "error": "bad",`, m[2])
	u.publish("t", "7", "Weir-Delay", "8000h")
	u.publish("money", "8", "Idempotency-Key", "m")
	u.ack("once", u.gets("once", "8")...)
	u.publish("money", "9")
	u.nack("once", `"delay": "8000h",`, u.gets("once", "9")...)

	u.add(`"payload": 1, "idempotency_key": "k"`)
	done := u.works("1")
	u.tell("ack", fmt.Sprintf(`"results": {%q: 7},`, done[0].Receipt), done...)
	u.add(`"payload": 2, "key": "a"`)
	u.add(`"payload": 3, "key": "a"`)
	ask[any](u, http.StatusCreated, "POST /v1/jobs", `{"queue": "left"}`)
	resp, err := http.Post(u.url("/orders"), "application/json", strings.NewReader(`{"sku": 8}`))
	must(u.t, err)
	resp.Body.Close()
	ask[any](u, http.StatusOK, "PUT /v1/switches/site", `{"mode": "off"}`)
	ask[any](u, http.StatusOK, "POST /v1/filters/skus", `{"add": ["a", "b"]}`)
	return resp.Header.Get("Location")
}

// hasOneOfEach checks what does not expire.
func (u *busUser) hasOneOfEach() {
	t := u.t
	m := u.gets("g", "1 4 5")
	if m[0].Attempt != 2 || m[1].Attempt != 1 || m[1].Key != "k3" || m[1].Headers["X-N"] != "4" {
		t.Errorf("the messages are %+v", m)
	}
	u.ack("g", m...)
	u.gets("g", "6")
	if dead := u.dead("g"); len(dead) != 1 || string(dead[0].Body) != "3" || dead[0].Error != "bad" {
		t.Errorf("the dead letters are %+v", dead)
	}
	if gone, made := u.group("gone"), u.group("made"); gone.Detached == "" || gone.Backlog < 6 || !made.Paused || made.Source != "api" {
		t.Errorf("the groups are %+v and %+v", gone, made)
	}
	ask[any](u, http.StatusOK, "POST /v1/groups/made/resume", "")
	u.gets("made", "-1 -2 -3 -4 -5")
	u.settles("once", 1, 0)
	if !eventually(func() bool { return int(u.metric("weir_bus_delayed"))+u.group("new").Backlog == 1 }) {
		t.Error("the delayed message is gone, or a new group has got old ones")
	}

	done := ask[client.Job](u, http.StatusOK, "POST /v1/jobs", `{"queue": "q", "payload": 1, "idempotency_key": "k"}`)
	if string(u.reaches(done.ID, "queued running succeeded").Result) != "7" {
		t.Errorf("the job is %+v", done)
	}
	u.tell("ack", "", u.works("2")...)
	u.works("3")
	left, made := ask[client.Queue](u, http.StatusOK, "GET /v1/queues/left", ""), ask[client.Queue](u, http.StatusOK, "GET /v1/queues/made", "")
	if left.Detached == "" || left.Backlog != 1 || made.Lease != "7m" {
		t.Errorf("the queues are %+v and %+v", left, made)
	}
	if _, _, reply := u.try("GET /v1/switches", ""); !matches(`"site","mode":"off"`, reply) {
		t.Error(reply)
	}
}

func TestABackupMovesEverythingToAnotherNode(t *testing.T) {
	from := startBus(t, atSource)
	location, file := from.storeOneOfEach(), filepath.Join(t.TempDir(), "all.weir")
	from.prints(true, `backlogs +6\n.*retries +2\n.*letters +1\n.*keys +7\n.*QoS 2 +1\n.*queues +4\n.*open jobs +4\n.*ended jobs +1\n.*schedules +1\n`, "backup", file)
	from.prints(false, "exists", "backup", file)
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
		t.Fatal(info, err)
	}

	to := from.another(atTarget)
	to.prints(true, "group gone is detached.*\n.*queue left is detached", "restore", file)
	if n := to.metric("weir_bus_published_total"); n != 0 {
		t.Errorf("%v messages count as published", n)
	}
	to.restart((*weir).kill)
	jobs := func(u *busUser) client.Jobs { return ask[client.Jobs](u, http.StatusOK, "GET /v1/jobs", "") }
	if was, is := jobs(from), jobs(to); !reflect.DeepEqual(was, is) {
		t.Errorf("the jobs were %+v and are %+v", was, is)
	}
	resp, err := http.Get(to.url(location))
	must(t, err)
	if resp.Body.Close(); resp.StatusCode/100 != 2 {
		t.Errorf("%s gets %s", location, resp.Status)
	}
	again := ask[client.Published](to, http.StatusOK, "POST /v1/topics/t", "0", "Idempotency-Key", "3")
	if status := ask[client.Status](to, http.StatusOK, "GET /v1/status", ""); again.ID != to.dead("g")[0].ID || status.Filters[0].Added != 2 {
		t.Errorf("a repeat gets %+v, and the filters are %+v", again, status.Filters)
	}
	to.prints(false, "restored here already", "restore", file)
	to.prints(true, "nothing is added", "restore", "--merge", file)
	to.hasOneOfEach()

	if must(t, from.stop()); from.fleet != nil {
		return
	}
	store, err := stream.Start(filepath.Join(from.cmd.Dir, "weir-data"))
	must(t, err)
	defer store.Close()
	if held, err := backup.Held(store); err != nil || held != (client.Holdings{Groups: 1, Queues: 1, Messages: 16, Delayed: 2, DeadLetters: 1, OpenJobs: 4, EndedJobs: 1}) {
		t.Errorf("the folder holds %+v, %v", held, err)
	}
}

// The file is a backup as format 1 was first written, after storeOneOfEach. It must never be made again.
func TestABackupOfFormat1IsRestored(t *testing.T) {
	u := startBus(t, atTarget)
	file, err := os.ReadFile("testdata/format1.weir")
	must(t, err)
	got := ask[client.Restored](u, http.StatusOK, "POST /v1/restore", string(file))
	if got.Keys != 7 || got.Acked != 1 || got.Additions != 2 || got.Schedules != 1 {
		t.Errorf("it holds %+v", got)
	}
	u.hasOneOfEach()
}

func TestARestoreThatIsRefusedChangesNothing(t *testing.T) {
	from := startBus(t, oneGroup+"\nqueues: {q: {}}\napi: {tokens: {app: {token: narrow, consume: [g]}}}", "")
	from.fill("t", 2000)
	from.add(`"idempotency_key": "k"`)
	from.add(`"payload": 2`)
	file := from.backUp()
	ask[any](from, http.StatusForbidden, "GET /v1/backup", "", "Authorization", "Bearer narrow")
	ask[any](from, http.StatusForbidden, "POST /v1/restore", file, "Authorization", "Bearer narrow")

	to := from.another("bus: {max_disk: 64KB}\nqueues: {q: {}}")
	to.refusesRestore(http.StatusBadRequest, "cut short", file[:len(file)-1])
	to.refusesRestore(http.StatusBadRequest, "not a backup", "{}")
	to.refusesRestore(http.StatusInsufficientStorage, `needs 1\d\d\S*KB, and there is room for 64KB`, file)
	to.restart((*weir).stop, "bus: {max_jobs: 1}\nqueues: {q: {}}")
	to.refusesRestore(http.StatusInsufficientStorage, "max_jobs", file)
	if groups := ask[client.Groups](to, http.StatusOK, "GET /v1/groups", ""); len(groups.Groups) > 0 {
		t.Errorf("there are %+v", groups)
	}

	to.restart((*weir).stop, "groups: {g: {topics: [t]}}\nqueues: {q: {}}")
	to.publish("t", "-1")
	to.add(`"idempotency_key": "k"`)
	to.refusesRestore(http.StatusConflict, "--merge", file)
	ask[any](to, http.StatusOK, "POST /v1/restore?merge=true", file)
	to.gets("g", "-1 "+upTo(2000))
	if q := ask[client.Queue](to, http.StatusOK, "GET /v1/queues/q", ""); q.Backlog != 2 || q.States[client.Cancelled] != 1 {
		t.Errorf("a job that was asked for on both nodes leaves %+v", q.States)
	}
	if got := ask[client.Restored](from, http.StatusOK, "POST /v1/restore?merge=true", file); got.KnownJobs != 2 {
		t.Errorf("%d jobs are skipped", got.KnownJobs)
	}
}

// fillHeavily publishes n messages of 512KB that cannot be compressed, which is more than sockets hold.
func (u *busUser) fillHeavily(topic string, n int) {
	noise, body := rand.NewChaCha8([32]byte{}), make([]byte, 512<<10)
	for range n {
		_, _ = noise.Read(body)
		u.publish(topic, string(body))
	}
}

func TestAStalledBackupHoldsUpNobodyAndAKilledRestoreGoesOn(t *testing.T) {
	const heavy, config = 32, "groups: {heavy: {topics: [heavy]}, g: {topics: [t]}}"
	from := startBus(t, config)
	from.fillHeavily("heavy", heavy)
	from.publish("t", "1")
	from.publish("t", "3", "Weir-Delay", "600ms")
	from.publish("t", "2", "Weir-Delay", "300ms")
	stalled, err := client.New(from.api, from.token).Backup(t.Context())
	must(t, err)
	defer stalled.Close()
	var file bytes.Buffer
	_, err = io.CopyN(&file, stalled, 1000) // so it has its snapshot
	must(t, err)
	from.ack("g", from.gets("g", "1")...)
	order := from.pull("g", 1, "10s")
	order = append(order, from.pull("g", 1, "10s")...)
	from.ack("g", order...)
	from.publish("t", "4", "Idempotency-Key", "late")
	_, err = io.Copy(&file, stalled)
	must(t, err)

	cut, err := client.New(from.api, from.token).Backup(t.Context())
	must(t, err)
	defer cut.Close()
	must(t, from.kill())
	if _, err := io.ReadAll(cut); err == nil {
		t.Error("a backup from a node that is killed ends well")
	}

	to, ended := from.another(config), make(chan struct{})
	go func() {
		defer close(ended)
		to.try("POST /v1/restore", file.String())
	}()
	eventually(func() bool { return to.group("heavy").Backlog > 4 })
	must(t, to.kill())
	<-ended
	to.restart((*weir).stop)
	if status, _, reply := to.try("POST /v1/restore", file.String()); status != http.StatusOK && !matches("restored here already", reply) {
		t.Fatal(reply)
	}
	if n := to.group("heavy").Backlog; n < heavy || n > heavy+2 { // a block may be repeated
		t.Errorf("%d messages have become %d", heavy, n)
	}
	to.gets("g", "1 "+string(order[0].Body)+" "+string(order[1].Body))
	to.getsNothing("g")
	to.publish("t", "4", "Idempotency-Key", "late")
}

// A wanderer makes random calls, and notes at which step each message and job has come and gone.
type wanderer struct {
	*busUser
	random *rand.Rand
	step   int
	// These are by the group or queue and the body, which is the step that has made it.
	came, died, gone map[string]int
	leased           map[string][]pulled
}

const wandering = "groups: {a: {topics: [x, y]}, b: {topics: [y]}}\nqueues: {q: {}}"

var (
	takersOf = map[string][]string{"x": {"groups/a"}, "y": {"groups/a", "groups/b"}}
	takers   = []string{"groups/a", "groups/b", "queues/q"}
)

func (w *wanderer) take(from string, limit int) (taken []pulled) {
	reply := ask[struct {
		Messages []pulled
		Jobs     []client.JobAttempt
	}](w.busUser, http.StatusOK, "POST /v1/"+from+"/pull", fmt.Sprintf(`{"max": %d}`, limit))
	for _, j := range reply.Jobs {
		taken = append(taken, pulled{client.Message{Key: j.Key, Body: j.Payload}, j.Attempt, j.Receipt})
	}
	return append(taken, reply.Messages...)
}

func (w *wanderer) wander() {
	w.step++
	key, from := []string{"", "", "k", "l"}[w.random.IntN(4)], takers[w.random.IntN(len(takers))]
	switch n := w.random.IntN(10); {
	case n < 3:
		topic, delay := []string{"x", "y"}[n%2], 0
		if key == "" {
			delay = w.random.IntN(2) * w.random.IntN(300)
		}
		w.publish(topic, fmt.Sprint(w.step), "Weir-Key", key, "Weir-Delay", fmt.Sprint(delay, "ms"))
		for _, group := range takersOf[topic] {
			w.came[fmt.Sprint(group, " ", w.step)] = w.step
		}
	case n < 5:
		w.add(fmt.Sprintf(`"payload": %d, "key": %q`, w.step, key))
		w.came[fmt.Sprint("queues/q ", w.step)] = w.step
	case n < 7 || len(w.leased[from]) == 0:
		w.leased[from] = append(w.leased[from], w.take(from, 1+w.random.IntN(3))...)
	default:
		i := w.random.IntN(len(w.leased[from]))
		m, verb, more := w.leased[from][i], "nack", `"delay": "20ms",`
		w.leased[from] = slices.Delete(w.leased[from], i, i+1)
		if n == 7 || m.Attempt > 2 {
			verb, more, w.gone[from+" "+string(m.Body)] = "ack", "", w.step
		} else if n == 8 && from != "queues/q" && m.Key == "" {
			more, w.died[from+" "+string(m.Body)] = `"requeue": false,`, w.step
		}
		ask[any](w.busUser, http.StatusOK, "POST /v1/"+from+"/"+verb, receipts(more, m))
	}
}

// drain takes all that a node holds, and returns how often each has come. It checks each key's order.
func (w *wanderer) drain() map[string]int {
	seen, last := map[string]int{}, map[string]int{}
	for _, group := range takers[:2] {
		ask[any](w.busUser, http.StatusOK, "POST /v1/"+group+"/replay", "{}")
	}
	if !eventually(func() bool {
		left := ask[client.Status](w.busUser, http.StatusOK, "GET /v1/status", "").Bus.Delayed
		for _, from := range takers {
			taken := w.take(from, 100)
			for _, m := range taken {
				var step int
				must(w.t, json.Unmarshal(m.Body, &step))
				if seen[from+" "+string(m.Body)]++; m.Key != "" && step <= last[from+m.Key] {
					w.t.Errorf("in %s, %d has come after %d", from, step, last[from+m.Key])
				}
				last[from+m.Key] = step
			}
			if len(taken) > 0 {
				ask[any](w.busUser, http.StatusOK, "POST /v1/"+from+"/ack", receipts("", taken...))
			}
			left += ask[client.GroupState](w.busUser, http.StatusOK, "GET /v1/"+from, "").Backlog
		}
		return left == 0
	}) {
		w.t.Error("the backlogs do not end")
	}
	return seen
}

func TestABackupUnderTrafficHasAllThatWasOpenThroughout(t *testing.T) {
	seed := *faultSeed
	if seed == 0 {
		seed = rand.Uint64()
	}
	t.Log("seed", seed)
	w := &wanderer{
		busUser: startBus(t, wandering), random: rand.New(rand.NewPCG(seed, 0)),
		came: map[string]int{}, died: map[string]int{}, gone: map[string]int{}, leased: map[string][]pulled{},
	}
	for range 2 {
		for range 100 {
			w.wander()
		}
		began, done := w.step, make(chan string, 1)
		go func() {
			file, _ := w.call(http.MethodGet, "/v1/backup", "")
			done <- file
		}()
		for len(done) == 0 {
			w.wander()
		}
		to := &wanderer{busUser: w.another(wandering)}
		ask[any](to.busUser, http.StatusOK, "POST /v1/restore", <-done)
		seen := to.drain()
		for name, came := range w.came {
			least, most := 0, 1
			if gone, isGone := w.gone[name]; isGone && gone <= began {
				most = 0
			} else if !isGone && came <= began {
				least = 1
			}
			if w.died[name] > began { // it may have been in both places
				most++
			}
			if seen[name] < least || seen[name] > most {
				t.Errorf("%s is there %d times; it was finished at %d, and the backup ran from %d to %d", name, seen[name], w.gone[name], began, w.step)
			}
		}
	}
}
