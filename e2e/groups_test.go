package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
)

const oneGroup = "groups: {g: {topics: [t]%s}}"

func TestConsumersShareAGroupsCopy(t *testing.T) {
	u := startBus(t, `groups: {shared: {topics: ["order.*"]}, whole: {topics: ["order.>"]}, other: {topics: [order]}}`)
	u.fill("order.created", 3000)
	var mu sync.Mutex
	var consumers sync.WaitGroup
	seen := map[string]int{}
	for range 4 {
		consumers.Go(func() {
			for messages := u.pull("shared", 50, "0s"); len(messages) > 0; messages = u.pull("shared", 50, "300ms") {
				u.ack("shared", messages...)
				mu.Lock()
				for _, m := range messages {
					seen[string(m.Body)]++
				}
				mu.Unlock()
			}
		})
	}
	consumers.Wait()
	if g := u.group("shared"); len(seen) != 3000 || g.Totals.Delivered != 3000 || g.Backlog != 0 {
		t.Errorf("%d messages were seen: %+v", len(seen), g.GroupState)
	}
	u.gets("whole", upTo(3000))
	u.getsNothing("other")
}

func TestAKeyIsADuplicateAfterItsMessageIsConsumedAndWeirRestarted(t *testing.T) {
	u := startBus(t, oneGroup, "")
	id := u.publish("t", "1", "Idempotency-Key", "k")
	delayed := u.publish("t", "2", "Idempotency-Key", "later", "Weir-Delay", "1h")
	unwanted := u.publish("nobodys", "3", "Idempotency-Key", "k")
	u.restart((*weir).kill)
	u.ack("g", u.gets("g", "1")...)
	if !eventually(func() bool { return u.metric("weir_bus_bytes") < 400 }) {
		t.Fatal("the message is still on disk")
	}
	u.restart((*weir).kill)
	for want, again := range map[string][]string{id: {"t", "k"}, delayed: {"t", "later"}, unwanted: {"nobodys", "k"}} {
		if got := ask[client.Published](u, http.StatusOK, "POST /v1/topics/"+again[0], "4", "Idempotency-Key", again[1]); got.ID != want || !got.Duplicate {
			t.Errorf("%s: got %+v, want a duplicate of %s", again, got, want)
		}
	}
	u.getsNothing("g")
}

func TestConcurrentPublishesOfOneKeyMakeOneMessage(t *testing.T) {
	u := startBus(t, oneGroup, "")
	var publishers sync.WaitGroup
	replies := make([]string, 30)
	for i := range replies {
		publishers.Go(func() { _, _, replies[i] = u.try("POST /v1/topics/t", "1", "Idempotency-Key", "k") })
	}
	publishers.Wait()
	all, id := strings.Join(replies, ""), u.gets("g", "1")[0].ID
	if u.getsNothing("g"); strings.Count(all, id) != len(replies) || strings.Count(all, `"duplicate":false`) != 1 {
		t.Error(all)
	}
}

func TestAForgottenKeyMakesANewMessageExceptAtQoS2(t *testing.T) {
	u := startBus(t, "bus: {dedupe: 200ms}\ngroups: {g: {topics: [t]}, once: {topics: [money], qos: 2}}")
	first, transfer := u.publish("t", "1", "Idempotency-Key", "k"), u.publish("money", "1", "Idempotency-Key", "k")
	time.Sleep(250 * time.Millisecond)
	if u.publish("t", "2", "Idempotency-Key", "k") == first || u.publish("money", "2", "Idempotency-Key", "k") != transfer {
		t.Error("only the id at QoS 2 should be the same")
	}
	u.gets("g", "1 2")
	held := u.gets("once", "1")
	u.getsNothing("once")
	u.ack("once", held...)
	u.restart((*weir).kill)
	u.getsNothing("once")
}

func TestQoS0TakesNoAcks(t *testing.T) {
	u := startBus(t, oneGroup, ", qos: 0")
	u.publish("t?qos=0", "1")
	if m := u.gets("g", "1")[0]; m.Receipt != "" {
		t.Errorf("it has the receipt %s", m.Receipt)
	}
	u.settles("g", 0, 0)
}

func TestLongRetriesHoldUpNoHealthyMessage(t *testing.T) {
	for _, backoff := range []string{"50s", "1h"} { // in memory, and on disk
		t.Run(backoff, func(t *testing.T) {
			u := startBus(t, oneGroup, ", retry: {backoff: "+backoff+"}")
			u.fill("t", 1000)
			u.nack("g", "", u.gets("g", upTo(1000))...)
			u.publish("t", `"healthy"`)
			u.ack("g", u.gets("g", `"healthy"`)...)
			u.restart((*weir).stop)
			u.settles("g", 1000, 0)
			u.getsNothing("g")
		})
	}
}

func TestAConsumerThatNeverAcksLeavesOneDeadLetter(t *testing.T) {
	u := startBus(t, oneGroup, ", lease: 200ms, retry: {attempts: 3}")
	id := u.publish("t", "1", "X-Trace", "abc")
	for attempt := 1; attempt <= 3; attempt++ {
		if m := u.gets("g", "1")[0]; m.Attempt != attempt || m.ID != id {
			t.Fatalf("attempt %d is %+v", attempt, m)
		}
	}
	u.settles("g", 0, 1)
	u.restart((*weir).stop)
	if d := u.dead("g"); len(d) != 1 || d[0].ID != id || d[0].Attempts != 3 || !strings.Contains(d[0].Error, "lease") || d[0].Headers["X-Trace"] != "abc" {
		t.Fatalf("the dead letters are %+v", d)
	}
	ask[any](u, http.StatusOK, "POST /v1/groups/g/replay", "{}")
	if m := u.gets("g", "1")[0]; m.Attempt != 1 || m.ID != id || len(u.dead("g")) != 0 {
		t.Errorf("after the replay it is %+v", m)
	}
}

func TestAShortDelayOvertakesALongOne(t *testing.T) {
	u := startBus(t, oneGroup, "")
	start := time.Now()
	u.publish("t", "60", "Weir-Delay", "60s")
	u.publish("t", "5", "Weir-Delay", "5") // which moves to a narrower slot on the way
	u.publish("t", "2", "Weir-Delay", "2s")
	u.restart((*weir).kill)
	for _, seconds := range []int{2, 5} {
		if u.gets("g", fmt.Sprint(seconds)); time.Since(start) < time.Duration(seconds)*time.Second {
			t.Errorf("the delay of %ds ended after %s", seconds, time.Since(start))
		}
	}
	if u.getsNothing("g"); !eventually(func() bool { return u.metric("weir_bus_delayed") == 1 }) {
		t.Error("the long delay should still wait")
	}
}

func TestAFullGroupRefusesOnlyItsOwnAndKeepsNoRefusedKey(t *testing.T) {
	u := startBus(t, "groups: {small: {topics: [t], max_backlog: 2}, beside: {topics: [t, free]}}")
	u.fill("t", 2)
	status, header, reply := u.try("POST /v1/topics/t", "2", "Idempotency-Key", "k")
	if status != http.StatusServiceUnavailable || header.Get("Retry-After") == "" || !strings.Contains(reply, "group small") {
		t.Fatalf("got %d: %s", status, reply)
	}
	mixed := ask[client.BatchResults](u, http.StatusOK, "POST /v1/messages", `{"messages": [{"topic": "t", "body": 8}, {"topic": "free", "body": 9}]}`)
	if mixed.Results[0].Status != http.StatusServiceUnavailable || mixed.Results[1].ID == "" {
		t.Fatalf("got %+v", mixed)
	}
	u.ack("small", u.gets("small", "0 1")...)
	u.publish("t", "2", "Idempotency-Key", "k")
	u.gets("small", "2")
	u.gets("beside", "0 1 9 2")
	u.getsNothing("small")
}

func TestAtMaxDiskPublishersWaitForConsumers(t *testing.T) {
	u := startBus(t, "bus: {max_disk: 1MB}\ngroups: {g: {topics: [t], max_backlog: 1GB}}")
	body, taken := `"`+strings.Repeat("x", 50_000)+`"`, 0
	for ; ; taken++ {
		if status, header, reply := u.try("POST /v1/topics/t", body); status != http.StatusCreated {
			if status != http.StatusServiceUnavailable || header.Get("Retry-After") == "" || !strings.Contains(reply, "max_disk") || taken != 21 {
				t.Fatalf("after %d messages got %d: %s", taken, status, reply)
			}
			break
		}
	}
	messages := u.gets("g", strings.TrimSpace(strings.Repeat(body+" ", taken)))
	u.nack("g", `"requeue": false,`, messages[0])
	u.ack("g", messages[1:]...)
	u.settles("g", 0, 1)
	if !eventually(func() bool { status, _, _ := u.try("POST /v1/topics/t", body); return status == http.StatusCreated }) {
		t.Error("the room does not come back")
	}
}

func TestAKeysOrderHoldsThroughRetriesAndARestart(t *testing.T) {
	u := startBus(t, oneGroup, "")
	for _, m := range []string{"a1", "a2", "b1", "a3", "b2"} {
		u.publish("t", `"`+m+`"`, "Weir-Key", m[:1])
	}
	heads := u.gets("g", `"a1" "b1"`)
	u.getsNothing("g")
	u.nack("g", `"delay": "3s",`, heads[0])
	u.ack("g", heads[1])
	u.ack("g", u.gets("g", `"b2"`)...)
	u.restart((*weir).stop)
	again := u.gets("g", `"a1"`)[0]
	if u.getsNothing("g"); again.Attempt != 2 {
		t.Errorf("it is attempt %d", again.Attempt)
	}
	u.nack("g", `"requeue": false,`, again)
	u.ack("g", u.gets("g", `"a2"`)...)
	u.gets("g", `"a3"`)
}

func TestAStaleReceiptActsOnNothing(t *testing.T) {
	u := startBus(t, "groups: {g: {topics: [t]}, h: {topics: [t]}}")
	u.fill("t", 2)
	old := u.gets("g", "0 1")
	ask[any](u, http.StatusOK, "POST /v1/groups/g/extend", receipts(`"lease": "10ms",`, old[0]))
	current := u.gets("g", "0")[0]
	u.gets("h", "0 1")
	for _, call := range []string{"g/ack", "g/nack", "g/extend", "h/ack"} {
		ask[any](u, http.StatusConflict, "POST /v1/groups/"+call, receipts("", old[0]))
	}
	if stale := ask[client.Error](u, http.StatusConflict, "POST /v1/groups/g/ack", receipts("", old...)).Stale; len(stale) != 1 || stale[0] != old[0].Receipt {
		t.Errorf("these are stale: %s", stale)
	}
	u.restart((*weir).stop)
	u.gets("g", "0")
	ask[any](u, http.StatusConflict, "POST /v1/groups/g/ack", receipts("", old[0], old[1], current))
	u.settles("g", 1, 0)
	u.settles("h", 2, 0)
}

func TestAnExtendedLeaseOutlastsTheGroups(t *testing.T) {
	u := startBus(t, oneGroup, ", lease: 2s")
	u.publish("t", "1")
	m := u.gets("g", "1")
	for start := time.Now(); time.Since(start) < 3*time.Second; u.getsNothing("g") {
		ask[any](u, http.StatusOK, "POST /v1/groups/g/extend", receipts("", m...))
	}
	u.ack("g", m...)
}

func TestOldMessagesExpireThoughNobodyPulls(t *testing.T) {
	u := startBus(t, oneGroup, ", expires: 2s")
	u.publish("t", "0")
	u.nack("g", `"delay": "1h", "error": "busy",`, u.gets("g", "0")...)
	u.fill("t", 3000)
	if !eventually(func() bool { u.publish("t", "1"); return u.group("g").Dead > 3001 }) { // however steadily more arrive
		t.Fatal("they do not expire")
	}
	total := int(u.metric("weir_bus_published_total"))
	u.settles("g", 0, total)
	listed, cursor := map[string]string{}, ""
	for more := true; more; more = cursor != "" {
		page := ask[client.DeadLetters](u, http.StatusOK, "GET /v1/groups/g/dead?cursor="+cursor, "")
		for _, d := range page.Messages {
			listed[d.ID] = d.Error
		}
		cursor = page.Cursor
	}
	if all := fmt.Sprint(listed); strings.Count(all, "expired after 2s") != total || strings.Count(all, "busy") != 1 {
		t.Errorf("%d are listed", len(listed))
	}
}

func TestAGroupThatLeavesTheFileKeepsItsBacklog(t *testing.T) {
	u := startBus(t, "groups: {mail: {topics: [t]}}")
	u.publish("t", "1")
	u.restart((*weir).stop, "groups: {mial: {topics: [t]}}")
	u.publish("t", "2")
	ask[any](u, http.StatusConflict, "POST /v1/groups/mail/pull", "")
	if g := u.group("mail"); g.Detached == "" || g.Backlog != 2 {
		t.Errorf("it is %+v", g)
	}
	u.restart((*weir).kill, "groups: {mail: {topics: [t]}}")
	u.gets("mail", "1 2")
	ask[any](u, http.StatusOK, "DELETE /v1/groups/mial", "")
	ask[any](u, http.StatusOK, "DELETE /v1/groups/mail", "")
	u.restart((*weir).kill)
	ask[any](u, http.StatusNotFound, "GET /v1/groups/mial", "")
	u.publish("t", "3")
	u.gets("mail", "3")
}

func TestADetachedGroupNeverStopsPublishers(t *testing.T) {
	u := startBus(t, oneGroup, "")
	u.restart((*weir).stop, "bus: {max_disk: 1MB}")
	for range 200 {
		u.publish("t", strings.Repeat("x", 20_000))
	}
	if g := u.group("g"); g.Backlog < 10 || g.BacklogBytes > 512<<10 {
		t.Errorf("it has kept %d messages of %d bytes", g.Backlog, g.BacklogBytes)
	}
}

func TestAGroupOfTheAPIOutlivesRestartsPaused(t *testing.T) {
	u := startBus(t, "")
	u.publish("t", `{"n": 0}`)
	ask[any](u, http.StatusOK, "PUT /v1/groups/g", `{"topics": ["t"], "transform": "body.missing.n", "where": "body.n > 1"}`)
	ask[any](u, http.StatusOK, "POST /v1/groups/g/pause", "")
	u.publish("t", `{"n": 1}`)
	u.publish("t", `{"n": 9007199254740993}`)
	u.settles("g", 0, 1)
	u.restart((*weir).kill)
	if d := u.dead("g")[0]; !strings.HasPrefix(d.Error, "transform: ") || u.metric("weir_group_paused") != 1 {
		t.Fatalf("the dead letter is %+v", d)
	}
	_, _, described := u.try("GET /v1/groups/g", "")
	ask[any](u, http.StatusOK, "PUT /v1/groups/g", strings.Replace(described, "body.missing.n", "[topic, body.n]", 1))
	ask[any](u, http.StatusOK, "POST /v1/groups/g/replay", "{}")
	u.getsNothing("g")
	ask[any](u, http.StatusOK, "POST /v1/groups/g/resume", "")
	u.gets("g", `["t",9007199254740993]`)
}

func TestForwardingWaitsForRoomAndRefusesLoops(t *testing.T) {
	u := startBus(t, `groups:
  audit: {topics: ["order.>"], where: body %% 2 == 0, transform: body * 10, forward: audit.orders, retry: {attempts: 1}}
  log: {topics: [audit.orders], max_backlog: 2}`)
	u.fill("order.eu.created", 8)
	u.settles("audit", 2, 0)
	u.ack("log", u.gets("log", "0 20")...)
	u.gets("log", "40 60")
	if got := ask[client.Error](u, http.StatusBadRequest, "PUT /v1/groups/back", `{"topics": ["audit.*"], "forward": "order.again"}`); !strings.Contains(got.Detail, "audit → back → audit") {
		t.Error(got.Detail)
	}
}

func TestAWaitingPullEndsWithAMessageOrTheShutdown(t *testing.T) {
	u := startBus(t, oneGroup, "")
	replies := make(chan string, 2)
	for range 2 {
		go func() {
			_, _, reply := u.try("POST /v1/groups/g/pull", `{"max": 10, "wait": "5m"}`)
			replies <- reply
		}()
	}
	_, err := u.call(http.MethodPost, "/v1/reload", "")
	must(t, err)
	if id := u.publish("t", "1"); !strings.Contains(<-replies, id) {
		t.Error("the first reply lacks the message")
	}
	must(t, u.stop())
	if reply := <-replies; strings.Contains(reply, "receipt") {
		t.Error(reply)
	}
}

func TestDeadLettersAreReplayedOrDiscardedByID(t *testing.T) {
	u := startBus(t, "groups: {g: {topics: [t]}, beside: {topics: [t]}}")
	u.fill("t", 3)
	messages := u.gets("g", "0 1 2")
	u.nack("g", `"requeue": false, "error": "no such user",`, messages...)
	replayed := ask[client.Selected](u, http.StatusOK, "POST /v1/groups/g/replay", `{"ids": ["`+messages[1].ID+`", "unknown"]}`)
	ask[any](u, http.StatusOK, "POST /v1/groups/g/discard", `{"ids": ["`+messages[0].ID+`"]}`)
	if left := u.dead("g"); *replayed.Replayed != 1 || len(replayed.Missing) != 1 || len(left) != 1 || string(left[0].Body) != "2" || left[0].Error != "no such user" {
		t.Errorf("after %+v there are %+v", replayed, left)
	}
	u.gets("g", "1")
	u.nack("beside", `"requeue": false,`, u.gets("beside", "0 1 2")[1])
	if left := u.dead("beside"); len(left) != 1 || left[0].ID != messages[1].ID {
		t.Errorf("the other group has %+v", left)
	}
}

func TestAChangedTransformReachesMessagesBehindTheirKey(t *testing.T) {
	u := startBus(t, "")
	ask[any](u, http.StatusOK, "PUT /v1/groups/g", `{"topics": ["t"]}`)
	ask[any](u, http.StatusOK, "POST /v1/messages", numbered(1, 4, `"topic": "t", "key": "k", "body": #`))
	first := u.gets("g", "1")
	u.getsNothing("g")
	ask[any](u, http.StatusOK, "PUT /v1/groups/g", `{"topics": ["t"], "transform": "-body"}`)
	u.getsNothing("g")
	u.ack("g", first...)
	u.ack("g", u.gets("g", "-2")...)
	u.gets("g", "-3")
}

func TestMessagesThatAreDelayedTogetherKeepTheirOrder(t *testing.T) {
	u := startBus(t, oneGroup, "")
	time.Sleep(time.Until(time.Now().Truncate(2 * time.Second).Add(2 * time.Second))) // so that they come due while their wide slot is moved
	ask[any](u, http.StatusOK, "POST /v1/messages", numbered(0, 1000, `"topic": "t", "delay": "6s", "body": #, "headers": {"Pad": "`+strings.Repeat("x", 9000)+`"}`))
	u.gets("g", upTo(1000))
}
