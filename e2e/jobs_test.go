package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
)

const oneQueue = "queues: {q: {%s}}"

// add makes a job with these members on the queue q.
func (u *busUser) add(members string) string {
	u.t.Helper()
	return ask[client.Job](u, http.StatusCreated, "POST /v1/jobs", `{"queue": "q", `+members+"}").ID
}

func (u *busUser) job(id string) client.Job {
	u.t.Helper()
	return ask[client.Job](u, http.StatusOK, "GET /v1/jobs/"+id, "")
}

// reaches waits until a job has gone through these states.
func (u *busUser) reaches(id, states string) (job client.Job) {
	u.t.Helper()
	var history []string
	if !eventually(func() bool {
		job, history = u.job(id), nil
		for _, e := range job.History {
			history = append(history, string(e.State))
		}
		return strings.Join(history, " ") == states && string(job.State) == history[len(history)-1]
	}) {
		u.t.Fatalf("the job is %s after %s, want %s", job.State, history, states)
	}
	return job
}

// works pulls from q until it has as many jobs as want has payloads, between spaces, and requires those.
func (u *busUser) works(want string) (attempts []pulled) {
	u.t.Helper()
	var payloads []string
	for n, end := len(strings.Fields(want)), deadline(); len(attempts) < n && time.Now().Before(end); {
		for _, a := range ask[client.JobAttempts](u, http.StatusOK, "POST /v1/queues/q/pull", fmt.Sprintf(`{"max": %d, "wait": 1, "worker": "w"}`, n-len(attempts))).Jobs {
			attempts, payloads = append(attempts, pulled{client.Message{ID: a.ID}, a.Attempt, a.Receipt}), append(payloads, string(a.Payload))
		}
	}
	if got := strings.Join(payloads, " "); got != want {
		u.t.Fatalf("the queue gave %.300q, want %.300q", got, want)
	}
	return attempts
}

func (u *busUser) hasNoWork() {
	u.t.Helper()
	if got := ask[client.JobAttempts](u, http.StatusOK, "POST /v1/queues/q/pull", `{"wait": "150ms"}`).Jobs; len(got) > 0 {
		u.t.Fatalf("the queue gave %s", got[0].Payload)
	}
}

func (u *busUser) tell(verb, more string, attempts ...pulled) client.Extended {
	u.t.Helper()
	return ask[client.Extended](u, http.StatusOK, "POST /v1/queues/q/"+verb, receipts(more, attempts...))
}

func TestAJobKeepsItsProgressResultAndHistory(t *testing.T) {
	u := startBus(t, oneQueue, "retry: {backoff: 10ms}")
	id := u.add(`"payload": {"n":9007199254740993}`)
	u.tell("nack", `"error": "busy",`, u.works(`{"n":9007199254740993}`)...)
	a := u.works(`{"n":9007199254740993}`)[0]
	u.tell("extend", `"progress": {"done":3},`, a)
	if job := u.reaches(id, "queued running retrying running"); string(job.Progress) != `{"done":3}` || job.Attempts != 2 || a.Attempt != 2 {
		t.Fatalf("it is %+v", job)
	}
	ask[any](u, http.StatusOK, "POST /v1/queues/q/ack", `{"results": {"`+a.Receipt+`": [1]}}`)
	u.restart((*weir).kill)
	job := u.reaches(id, "queued running retrying running succeeded")
	if h := job.History; string(job.Result) != "[1]" || job.Error != "" || h[0].By != "api" || h[2].Error != "busy" || h[3].By != "worker w" {
		t.Errorf("it is %+v", job)
	}
	u.hasNoWork()
}

func TestJobsGoByPriorityAndThenAge(t *testing.T) {
	u := startBus(t, oneQueue, "")
	for i, priority := range []int{5, 0, 9, 5, 9} {
		u.add(fmt.Sprintf(`"payload": %d, "priority": %d`, i, priority))
	}
	u.restart((*weir).kill)
	u.tell("ack", "", u.works("2 4")...)
	first := u.works("0")
	u.add(`"payload": 5, "priority": 6`)
	u.tell("nack", `"delay": 0,`, first...)
	u.works("5 0 3 1")
}

func TestAJobWaitsForItsTime(t *testing.T) {
	u := startBus(t, oneQueue, "")
	at := time.Now().Add(2 * time.Second)
	far, near := u.add(`"payload": 1, "delay": "1h"`), u.add(`"payload": 2, "run_at": "`+at.Format(time.RFC3339Nano)+`"`)
	u.restart((*weir).kill)
	u.reaches(near, "scheduled queued")
	if u.tell("ack", "", u.works("2")...); time.Now().Before(at) {
		t.Error("it has run early")
	}
	u.reaches(near, "scheduled queued running succeeded")
	u.reaches(far, "scheduled")
}

func TestACancelledJobNeverRunsAgain(t *testing.T) {
	u := startBus(t, oneQueue, "retry: {backoff: 10ms}")
	running, waiting := u.add(`"payload": 1`), u.add(`"payload": 2`)
	a := u.works("1")[0]
	for _, id := range []string{running, waiting, waiting} {
		ask[any](u, http.StatusOK, "POST /v1/jobs/"+id+"/cancel", "")
	}
	if told := u.tell("extend", "", a).Cancelled; len(told) != 1 || told[0] != a.Receipt {
		t.Errorf("the worker is told %s", told)
	}
	u.tell("nack", "", a)
	u.hasNoWork()
	u.restart((*weir).kill)
	u.hasNoWork()
	u.reaches(running, "queued running cancelled")
	ask[any](u, http.StatusOK, "POST /v1/jobs/"+waiting+"/retry", "")
	u.tell("ack", "", u.works("2")...)
	u.reaches(waiting, "queued cancelled queued running succeeded")
	ask[any](u, http.StatusConflict, "POST /v1/jobs/"+waiting+"/cancel", "")
	ask[any](u, http.StatusConflict, "POST /v1/jobs/"+waiting+"/retry", "")
}

func TestCancellingAbortsAPush(t *testing.T) {
	aborted := make(chan bool, 1)
	backend := startServer(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		aborted <- true
	})
	u := startBus(t, "upstreams: {app: {servers: [%q]}}\nqueues: {q: {push: {upstream: app}}}", backend)
	id := u.add(`"payload": 1`)
	eventually(func() bool { return u.metric("weir_upstream_pool_active") == 1 })
	ask[any](u, http.StatusOK, "POST /v1/jobs/"+id+"/cancel", "")
	<-aborted
	u.reaches(id, "queued running cancelled")
}

func TestAJobLeavesRunningWhenItsWorkerDies(t *testing.T) {
	u := startBus(t, oneQueue, "lease: 200ms, retry: {attempts: 2}")
	id := u.add(`"payload": 1`)
	u.works("1")
	u.reaches(id, "queued running retrying")
	u.works("1")
	if job := u.reaches(id, "queued running retrying running failed"); !strings.Contains(job.Error, "lease") {
		t.Error(job.Error)
	}
	ask[any](u, http.StatusOK, "POST /v1/jobs/"+id+"/retry", "")
	u.restart((*weir).kill)
	u.works("1")
	if job := u.reaches(id, "queued running retrying running failed queued running retrying"); job.Attempts != 3 {
		t.Errorf("it has had %d attempts", job.Attempts)
	}
}

func TestAJobOutlastsItsLeaseButNotItsTimeout(t *testing.T) {
	h := startHook(t, func(hooked, http.Header) int {
		time.Sleep(600 * time.Millisecond)
		return 0
	})
	u := startBus(t, "upstreams: {app: {servers: [%q]}}\nqueues: {q: {retry: {attempts: 1}}, pushed: {push: {upstream: app}, lease: 50ms, retry: {attempts: 1}}}", h.url)
	for timeout, want := range map[string]client.State{"": client.Succeeded, "100ms": client.Failed} {
		if job := ask[client.Job](u, http.StatusCreated, "POST /v1/jobs", `{"queue": "pushed", "wait": "20s", "timeout": "`+timeout+`"}`); job.State != want || job.Attempts != 1 {
			t.Errorf("with a timeout of %q it is %+v", timeout, job)
		}
	}
	id := u.add(`"payload": 1, "timeout": "1s"`)
	u.tell("extend", "", u.works("1")...)
	if job := u.reaches(id, "queued running failed"); job.Error != "timed out after 1s" {
		t.Error(job.Error)
	}
}

func TestJobsWithOneKeyGoInOrder(t *testing.T) {
	u := startBus(t, oneQueue, "")
	first := u.add(`"payload": 1, "key": "a"`)
	u.add(`"payload": 2, "key": "a"`)
	u.add(`"payload": 3, "key": "b"`)
	attempts := u.works("1 3")
	u.tell("nack", `"delay": "1h",`, attempts[0])
	u.tell("ack", "", attempts[1])
	u.restart((*weir).stop)
	u.hasNoWork()
	u.reaches(first, "queued running retrying")
	ask[any](u, http.StatusOK, "POST /v1/jobs/"+first+"/cancel", "")
	u.works("2")
}

func TestAFullQueueKeepsNoRefusedKey(t *testing.T) {
	u := startBus(t, oneQueue, "max_backlog: 1")
	u.add(`"payload": 1`)
	const keyed = `{"queue": "q", "payload": {"n": 2}, "idempotency_key": "k"}`
	ask[any](u, http.StatusServiceUnavailable, "POST /v1/jobs", keyed)
	u.tell("ack", "", u.works("1")...)
	id := ask[client.Job](u, http.StatusCreated, "POST /v1/jobs", keyed).ID
	u.restart((*weir).kill)
	if again := ask[client.Job](u, http.StatusOK, "POST /v1/jobs", strings.ReplaceAll(keyed, " ", "")); again.ID != id || !again.Duplicate {
		t.Errorf("the repeat is %+v", again)
	}
	ask[any](u, http.StatusUnprocessableEntity, "POST /v1/jobs", strings.Replace(keyed, "2", "3", 1))
}

func TestJobsAreListedByQueueAndState(t *testing.T) {
	u := startBus(t, "queues: {q: {}, other: {}}")
	var ids []string
	for i := range 7 {
		ids = append(ids, u.add(fmt.Sprintf(`"payload": %d`, i)))
		ask[any](u, http.StatusCreated, "POST /v1/jobs", `{"queue": "other", "payload": 9}`)
	}
	attempts := u.works("0 1 2 3")
	u.tell("ack", "", attempts[0], attempts[2])
	u.tell("nack", `"requeue": false,`, attempts[1])
	for query, want := range map[string]string{
		"queue=q": "6543210", "state=succeeded": "20", "queue=q&state=queued": "654", "state=running": "3", "state=failed": "1", "": "96959493929190",
	} {
		got := ""
		for more, cursor := true, ""; more; more = cursor != "" {
			page := ask[client.Jobs](u, http.StatusOK, "GET /v1/jobs?limit=3&"+query+"&cursor="+cursor, "")
			for _, job := range page.Jobs {
				got += string(job.Payload)
			}
			cursor = page.Cursor
		}
		if got != want {
			t.Errorf("%s lists %s, want %s", query, got, want)
		}
	}
	if q := ask[client.Queue](u, http.StatusOK, "DELETE /v1/queues/q", ""); q.Backlog != 4 || q.InFlight != 1 || q.Dead != 1 {
		t.Errorf("the queue was %+v", q)
	}
	u.reaches(ids[6], "queued cancelled")
}

func TestOldRecordsGoAndTheirJobsStayDone(t *testing.T) {
	u := startBus(t, "bus: {max_history: 2, history: 3s}\n"+oneQueue, "")
	pinned := u.add(`"payload": 0, "delay": "1h"`) // which keeps the others' first copies on disk
	var ids []string
	for i := range 5 {
		ids = append(ids, u.add(fmt.Sprintf(`"payload": %d, "idempotency_key": "%[1]d"`, i)))
		u.tell("ack", "", u.works(fmt.Sprint(i))...)
	}
	isGone := func(id string) func() bool {
		return func() bool { status, _, _ := u.try("GET /v1/jobs/"+id, ""); return status == http.StatusNotFound }
	}
	if !eventually(isGone(ids[2])) || !eventually(isGone(ids[4])) {
		t.Fatal("the records stay")
	}
	u.restart((*weir).kill)
	u.hasNoWork()
	u.reaches(pinned, "scheduled")
	u.add(`"payload": 4, "idempotency_key": "4"`)
}

func TestAJobThatWaitsKeepsNoOthersOnDisk(t *testing.T) {
	u := startBus(t, "bus: {max_disk: 4MB}\n"+oneQueue, "")
	pinned, payload := u.add(`"payload": 0, "delay": "1h"`), `"`+strings.Repeat("x", 100_000)+`"`
	for range 80 {
		if !eventually(func() bool {
			status, _, _ := u.try("POST /v1/jobs", `{"queue": "q", "payload": `+payload+"}")
			return status == http.StatusCreated
		}) {
			t.Fatal("the room does not come back")
		}
		u.tell("ack", "", u.works(payload)...)
	}
	u.restart((*weir).kill)
	u.reaches(pinned, "scheduled")
	u.hasNoWork()
}

func TestJobsExpireThoughNobodyPulls(t *testing.T) {
	u := startBus(t, oneQueue, "expires: 200ms")
	if job := u.reaches(u.add(`"payload": 1`), "queued failed"); job.Error != "expired after 200ms" {
		t.Error(job.Error)
	}
}

func TestACallerCannotTellWhoServesIt(t *testing.T) {
	backend := startServer(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, `{"at": %q}`, r.URL.Path) })
	u := startBus(t, "upstreams: {app: {servers: [%q]}}\nqueues: {q: {}}", backend)
	var worker sync.WaitGroup
	worker.Go(func() {
		ask[any](u, http.StatusOK, "POST /v1/queues/q/ack", `{"results": {"`+u.works(`{"n":7}`)[0].Receipt+`": {"at": "/7"}}}`)
	})
	for range 2 {
		if job := ask[client.Job](u, http.StatusCreated, "POST /v1/jobs", `{"queue": "q", "payload": {"n":7}, "wait": "20s"}`); string(job.Result) != `{"at":"/7"}` {
			t.Errorf("the job is %+v", job)
		}
		worker.Wait()
		u.restart((*weir).stop, fmt.Sprintf("upstreams: {app: {servers: [%q]}}\nqueues: {q: {push: {upstream: app, path: \"/{body.n}\"}}}", backend))
	}
	ask[any](u, http.StatusOK, "POST /v1/queues/q/pause", "")
	if job := ask[client.Job](u, http.StatusCreated, "POST /v1/jobs", `{"queue": "q", "wait": "100ms"}`); job.State != client.Queued {
		t.Errorf("when the wait ends the job is %s", job.State)
	}
}

func TestAScheduleMakesOneJobPerTickAndOneForThoseMissed(t *testing.T) {
	u := startBus(t, "queues: {q: {}}\nschedules: {beat: {every: 500ms, queue: q, payload: {n: 1}}}")
	u.tell("ack", "", u.works(`{"n":1} {"n":1}`)...)
	u.restart(func(w *weir) error {
		defer time.Sleep(2 * time.Second)
		return w.kill()
	})
	u.works(`{"n":1} {"n":1}`)
	ticks := map[int64]bool{}
	for _, job := range ask[client.Jobs](u, http.StatusOK, "GET /v1/jobs", "").Jobs {
		tick := job.Created.UnixMilli() / 500
		if ticks[tick] && ticks[tick-1] || job.History[0].By != "schedule beat" { // one that is late may share its span with the next
			t.Errorf("a second job at %s, by %s", job.Created, job.History[0].By)
		}
		ticks[tick] = true
	}
	if n := u.metric("weir_queue_jobs"); int(n) > len(ticks)+2 {
		t.Errorf("there are %v jobs for %d ticks", n, len(ticks))
	}
}

func TestAKeyThatIsUsedAgainSurvivesARestart(t *testing.T) {
	u := startBus(t, "bus: {max_history: 1}\n"+oneQueue, "")
	u.add(`"payload": 0, "delay": "1h"`) // which keeps the others' first copies on disk
	for _, members := range []string{`"idempotency_key": "k"`, `"priority": 5`, `"idempotency_key": "k"`} {
		u.add(`"payload": 1, ` + members)
		u.tell("ack", "", u.works("1")...)
		eventually(func() bool { return u.metric(`weir_queue_jobs{queue="q",state="succeeded"}`) == 1 })
	}
	u.restart((*weir).stop)
	ask[any](u, http.StatusOK, "POST /v1/jobs", `{"queue": "q", "payload": 1, "idempotency_key": "k"}`)
}

func TestPriorityPassesJobsThatWaitBehindAKey(t *testing.T) {
	u := startBus(t, oneQueue, "")
	u.add(`"payload": 1, "key": "a"`)
	u.add(`"payload": 2, "key": "a"`)
	first := u.works("1")
	u.hasNoWork()
	u.tell("ack", "", first...)
	u.add(`"payload": 3, "priority": 9`)
	u.works("3 2")
}

func TestCallersCannotMakeAnOutage(t *testing.T) {
	backend := startServer(t, func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) == "1" {
			<-r.Context().Done()
		}
	})
	u := startBus(t, "upstreams: {app: {servers: [%q]}}\nqueues: {q: {push: {upstream: app}, retry: {attempts: 1}}}", backend)
	long, cancelled := u.add(`"payload": 1`), u.add(`"payload": 1`)
	eventually(func() bool { return u.metric("weir_upstream_pool_active") == 2 })
	ask[any](u, http.StatusOK, "POST /v1/jobs/"+cancelled+"/cancel", "")
	eventually(func() bool { return u.metric("weir_queue_in_flight") == 1 })
	for range 8 {
		u.reaches(u.add(`"payload": 1, "timeout": "50ms"`), "queued running failed")
	}
	u.reaches(u.add(`"payload": 2`), "queued running succeeded")
	ask[any](u, http.StatusOK, "POST /v1/jobs/"+long+"/cancel", "")
}
