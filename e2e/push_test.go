package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const pushGroup = "upstreams: {app: {servers: [%q]%s}}\ngroups: {g: {topics: [t], push: {upstream: app%s}%s}}"

func TestAPushIsSignedAndKeepsUsersTextAsText(t *testing.T) {
	h := startHook(t, func(hooked, http.Header) int { return 0 })
	u := startBus(t, pushGroup, h.url, "", `, path: "/in/{body.name}?from={topic}", secret: whsec_c2VjcmV0`, "")
	results := ask[struct{ Results []struct{ ID string } }](u, http.StatusOK, "POST /v1/messages", `{"messages": [{"topic": "t", "key": "k",
		"body": {"name":  "a/b?c <é>"}, "headers": {"Nats-Msg-Id": "x", "Host": "other", "Weir-Attempt": "9", "X-Forwarded-For": "10.0.0.1"}}]}`).Results
	u.settles("g", 0, 0)
	p, id := h.got()[0], results[0].ID
	mac := hmac.New(sha256.New, []byte("secret"))
	mac.Write([]byte(id + "." + p.header.Get("Webhook-Timestamp") + "." + p.body))
	for name, want := range map[string]string{
		"Webhook-Id": id, "Webhook-Signature": "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil)), "Idempotency-Key": id, "Weir-Attempt": "1",
		"Weir-Topic": "t", "Weir-Key": "k", "Content-Type": "application/json", "Nats-Msg-Id": "x", "X-Forwarded-For": "",
	} {
		if got := strings.Join(p.header.Values(name), ","); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	if p.body != `{"name":  "a/b?c <é>"}` || p.target != "/in/a%2Fb%3Fc%20%3C%C3%A9%3E?from=t" {
		t.Errorf("got %s with %s", p.target, p.body)
	}
	if _, _, described := u.try("GET /v1/groups/g", ""); strings.Contains(described, "c2VjcmV0") {
		t.Error("the secret is shown")
	}
}

func TestAPushsStatusDecidesItsFate(t *testing.T) {
	h := startHook(t, func(p hooked, reply http.Header) int {
		if p.body == "429" {
			reply.Set("Retry-After", "1")
		}
		status, _ := strconv.Atoi(p.body)
		return status
	})
	u := startBus(t, pushGroup, h.url, ", breaker: false", "", ", retry: {attempts: 2, backoff: 200ms}")
	attempts := map[string]int{"204": 1, "302": 1, "404": 1, "408": 2, "429": 2, "500": 2}
	for status := range attempts {
		u.publish("t", status)
	}
	u.settles("g", 0, 5)
	for _, d := range u.dead("g") {
		if status := string(d.Body); d.Attempts != attempts[status] || !strings.Contains(d.Error, status) {
			t.Errorf("the dead letter is %+v", d)
		}
	}
	first := map[string]time.Time{}
	for _, p := range h.got() {
		least := map[bool]time.Duration{false: 200 * time.Millisecond, true: time.Second}[p.body == "429"]
		if p.at.Sub(first[p.body]) < least {
			t.Errorf("%s was tried again after %s", p.body, p.at.Sub(first[p.body]))
		}
		first[p.body] = p.at
	}
}

func TestPushesKeepToTheRateAndConcurrency(t *testing.T) {
	var active, most atomic.Int32
	h := startHook(t, func(hooked, http.Header) int {
		if n := active.Add(1); n > most.Load() {
			most.Store(n)
		}
		defer active.Add(-1)
		time.Sleep(100 * time.Millisecond)
		return 0
	})
	u := startBus(t, pushGroup, h.url, "", "", ", concurrency: 3, lease: 20ms")
	u.fill("t", 12)
	if u.settles("g", 0, 0); most.Load() != 3 || len(h.got()) != 12 {
		t.Errorf("%d pushes, and %d at once", len(h.got()), most.Load())
	}
	ask[any](u, http.StatusOK, "PUT /v1/groups/paced", `{"topics": ["p"], "push": {"upstream": "app"}, "rate": "20/s"}`)
	start := time.Now()
	u.fill("p", 21)
	u.settles("paced", 0, 0)
	for i, p := range h.got()[12:] {
		if p.at.Sub(start) < time.Duration(i)*50*time.Millisecond-20*time.Millisecond {
			t.Errorf("push %d came after %s", i, p.at.Sub(start))
		}
	}
}

func TestAnOutageSpendsNoAttempts(t *testing.T) {
	var healthy atomic.Bool
	h := startHook(t, func(p hooked, _ http.Header) int {
		if healthy.Load() && p.body != "0" {
			return 0
		}
		return http.StatusInternalServerError
	})
	u := startBus(t, pushGroup, h.url, ", breaker: {failures: 2, cooldown: 20ms, max_cooldown: 20ms}", "", ", concurrency: 1, retry: {attempts: 3, backoff: 10ms}")
	u.fill("t", 5)
	if !eventually(func() bool { return len(h.got()) > 30 }) {
		t.Fatal("the backend is not probed")
	}
	u.settles("g", 5, 0)
	healthy.Store(true) // but for one message, which must not keep the breaker open for the others
	u.settles("g", 0, 1)
}

func TestAShutdownLetsPushesEnd(t *testing.T) {
	h := startHook(t, func(hooked, http.Header) int {
		time.Sleep(500 * time.Millisecond)
		return 0
	})
	u := startBus(t, pushGroup, h.url, "", "", "")
	u.publish("t", "1")
	eventually(func() bool { return len(h.got()) == 1 })
	u.restart((*weir).stop)
	if u.settles("g", 0, 0); len(h.got()) != 1 {
		t.Errorf("it was pushed %d times", len(h.got()))
	}
}

func TestBadMessagesInFrontHoldUpNoHealthyOne(t *testing.T) {
	h := startHook(t, func(p hooked, _ http.Header) int {
		return map[bool]int{false: http.StatusInternalServerError}[p.body == "healthy"]
	})
	u := startBus(t, pushGroup, h.url, "", "", ", retry: {backoff: 1h}")
	u.fill("t", 1000)
	u.publish("t", "healthy")
	u.settles("g", 1000, 0)
}

func TestAnOutageInMidStreamMakesNoDeadLetters(t *testing.T) {
	var pushes atomic.Int32
	h := startHook(t, func(hooked, http.Header) int {
		return map[bool]int{true: http.StatusServiceUnavailable}[pushes.Add(1) > 200]
	})
	u := startBus(t, pushGroup, h.url, "", "", ", concurrency: 4, retry: {attempts: 3, backoff: 100ms}")
	u.fill("t", 1000)
	if !eventually(func() bool { return u.metric("weir_upstream_breaker_state") == 1 }) {
		t.Fatal("the breaker stays closed")
	}
	if g := u.group("g"); len(h.got()) > 230 || g.Dead > 1 {
		t.Errorf("after %d pushes: %+v", len(h.got()), g.GroupState)
	}
}
