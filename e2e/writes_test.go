package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weirproxy/weir/client"
)

const orderSecret = "0123456789abcdef0123456789abcdef"

const orderRoute = `upstreams: {app: {servers: [%q]}}
queues: {q: {%s}}
routes:
  order:
    match: POST /orders
    auth: {jwt: {secret: ` + orderSecret + `}}
    cors: {origins: ["https://shop.test"], methods: [POST]}
    queue: q
    job: {unique: "{jwt.sub}:{body.sku}", valid: body.count > 0}`

// signedIn returns the field with a new token for a buyer.
func signedIn(buyer string) string {
	token, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"sub": buyer, "exp": 9e9, "jti": time.Now().String()}).SignedString([]byte(orderSecret))
	return "Authorization: Bearer " + token
}

// shops sends a request to the gateway, requires the reply to match each pattern or with ! not to, and returns its Location.
func (u *busUser) shops(call, body string, fields []string, patterns ...string) string {
	u.t.Helper()
	method, target, _ := strings.Cut(call, " ")
	reply, err := exchange(u.addr, method, target, body, fields)
	must(u.t, err)
	for _, pattern := range patterns {
		if pattern, absent := strings.CutPrefix(pattern, "!"); matches(pattern, reply) == absent {
			u.t.Fatalf("%s should match %#q: %v\n%s", call, pattern, !absent, reply)
		}
	}
	_, location, _ := strings.Cut(reply, "\nLocation: ")
	location, _, _ = strings.Cut(location, "\n")
	return location
}

func TestAQueuedWriteReachesTheBackendAsItCame(t *testing.T) {
	h := startHook(t, func(_ hooked, reply http.Header) int {
		reply.Set("Set-Cookie", "session=secret")
		reply.Set("X-Order", "7")
		return http.StatusSeeOther
	})
	u := startBus(t, orderRoute, h.url, "push: {upstream: app}")
	ada, body := signedIn("ada"), `{"sku": 1,  "count": 1}`+"\n"
	ask[any](u, http.StatusOK, "POST /v1/queues/q/pause", "")
	location := u.shops("POST /orders?coupon=a%20b", body, []string{ada, "Cookie: c=secret", "X-Note: hi", "Weir_Identity: root", "Idempotency-Key: mine"}, "^202", `"state":"queued"`)
	u.restart((*weir).kill)
	ask[any](u, http.StatusOK, "POST /v1/queues/q/resume", "")
	u.shops("GET "+location, "", []string{signedIn("ada"), "Prefer: wait=20", "Origin: https://shop.test"},
		`"state":"succeeded".*"result":\{"status":303,.*"X-Order":"7"`, "!secret", "Access-Control-Allow-Origin", "Cache-Control: no-store")

	p, id := h.got()[0], strings.TrimPrefix(location, "/_weir/jobs/")
	if p.target != "/orders?coupon=a%20b" || p.body != body || "Authorization: "+p.header.Get("Authorization") != ada || p.header.Get("Cookie") != "c=secret" ||
		p.header.Get("X-Note") != "hi" || p.header.Get("Idempotency-Key") != id || !strings.Contains(p.header.Get("Weir-Identity"), `"sub":"ada"`) ||
		p.header.Get("Weir_Identity") != "" {
		t.Errorf("the backend got %+v", p)
	}
	for _, call := range []string{"GET /v1/jobs/" + id, "GET /v1/jobs"} {
		if _, _, record := u.try(call, ""); matches(`secret|Bearer|coupon`, record) || !strings.Contains(record, id) {
			t.Errorf("%s shows %s", call, record)
		}
	}
	u.shops("GET "+location, "", nil, "^401")
	u.shops("GET "+location, "", []string{signedIn("bob")}, "^404")
	u.shops("OPTIONS "+location, "", []string{"Origin: https://shop.test", "Access-Control-Request-Method: GET"}, "^204")
	u.shops("GET /_weir/jobs/"+u.add(`"payload": 1`), "", []string{ada}, "^404")
}

func TestAnOrderIsNotDoubled(t *testing.T) {
	u := startBus(t, orderRoute, "http://127.0.0.1:1", "max_backlog: 3")
	order := func(buyer, key, body string, patterns ...string) string {
		t.Helper()
		return u.shops("POST /orders", body, []string{signedIn(buyer), "Idempotency-Key: " + key}, patterns...)
	}
	const one, two = `{"sku": 1, "count": 1}`, `{"sku": 1, "count": 2}`
	first := order("ada", "k", one, "^202")
	u.restart((*weir).kill)
	if order("ada", "k", one, "^202", `"duplicate":true`) != first || order("ada", "new", one, "^202") != first || order("bob", "k", one, "^202") == first {
		t.Error("only another buyer's should be a new job")
	}
	order("ada", "k", two, "^422")
	order("ada", "new", two, "^409")
	order("ada", "new", `{"sku": 2, "count": 0}`, "^422", "body.count")
	order("ada", "new", `{"count": 1}`, "^400", "body.sku")
	order("ada", "new", `{"sku": 2, "SKU": 1, "count": 1}`, "^400", "body.sku")

	ask[any](u, http.StatusOK, "POST /v1/jobs/"+strings.TrimPrefix(first, "/_weir/jobs/")+"/cancel", "")
	order("ada", "new", two, "^202")
	ask[any](u, http.StatusConflict, "POST /v1/jobs/"+strings.TrimPrefix(first, "/_weir/jobs/")+"/retry", "")
	order("cy", "k", one, "^202")
	order("dee", "k", one, "^503", "Retry-After: 1", "!max_backlog")
}

func TestPreferWaitGivesTheBackendsOwnReply(t *testing.T) {
	var version atomic.Int32
	backend := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Cache-Control", "max-age=600"); r.URL.Path == "/bad" {
			w.WriteHeader(http.StatusConflict)
		}
		fmt.Fprint(w, "version ", version.Add(1), r.Header.Get("Weir-Identity"))
	})
	u := startBus(t, `upstreams: {app: {servers: [%q]}}
queues: {pushed: {push: {upstream: app}}, q: {}}
routes: {read: {match: GET /, upstream: app}, write: {match: PUT /, queue: pushed}, worked: {match: POST /, queue: q}}`, backend)
	wait := []string{"Prefer: respond-async, wait=20"}
	u.shops("GET /item", "", []string{"Weir-Identity: root"}, "^version 1$")
	u.shops("PUT /item", "x", wait, "^200", "^version 2$", "Weir-Job: /_weir/jobs/")
	u.shops("GET /item", "", nil, "^version 3$")
	u.shops("PUT /bad", "x", wait, "^409", "^version 4$")

	var worker sync.WaitGroup
	defer worker.Wait()
	worker.Go(func() {
		a := ask[client.JobAttempts](u, http.StatusOK, "POST /v1/queues/q/pull", `{"wait": "20s"}`).Jobs[0]
		if !matches(`^\{"method":"POST","path":"/made\?a=1","headers":\{"Host":"shop.test",.*"body":\[1\]\}$`, string(a.Payload)) {
			t.Errorf("the worker got %s", a.Payload)
		}
		ask[any](u, http.StatusOK, "POST /v1/queues/q/ack", `{"results": {"`+a.Receipt+`": {"status": 201, "headers": {"X-Bad": "a\r\nb: c", "Set-Cookie": ["a=1", "b=2"]}, "body": {"ok":true}}}}`)
	})
	u.shops("POST /made?a=1", "[1]", wait, "^201", `^\{"ok":true\}$`, "application/json", "!X-Bad", "Set-Cookie: b=2")
	u.shops("POST /late", "", []string{"Prefer: wait=1"}, "^202")
}

// With WEIR_FULL_SURGE it has its full size, and takes 40 seconds.
func TestASurgeOfWritesArrivesAtThePace(t *testing.T) {
	writes, h := 2000, startHook(t, func(hooked, http.Header) int { return 0 })
	if os.Getenv("WEIR_FULL_SURGE") != "" {
		writes = 20_000
	}
	u := startBus(t, "upstreams: {app: {servers: [%q]}}\nqueues: {q: {push: {upstream: app}, rate: 500/s}}\nroutes: {order: {match: POST /, queue: q}}", h.url)
	var buyers sync.WaitGroup
	start := time.Now()
	for buyer := range 50 {
		buyers.Go(func() {
			web := &http.Client{Transport: new(http.Transport)}
			defer web.CloseIdleConnections()
			for i := range writes / 50 {
				resp, err := web.Post(u.url("/"), "text/plain", strings.NewReader(fmt.Sprint(buyer, " ", i)))
				if err != nil || resp.StatusCode != http.StatusAccepted {
					t.Errorf("got %v, %v", resp, err)
					return
				}
				_, _ = io.Copy(io.Discard, resp.Body)
				resp.Body.Close()
			}
		})
	}
	buyers.Wait()
	offered := time.Since(start)
	for arrived := 0; arrived < writes; arrived = len(h.got()) {
		if !eventually(func() bool { return len(h.got()) > arrived }) {
			t.Fatalf("%d have arrived", arrived)
		}
	}
	pushes, bodies, busiest := slices.Clone(h.got()), map[string]bool{}, 0
	slices.SortFunc(pushes, func(a, b hooked) int { return a.at.Compare(b.at) })
	for i, first := 0, 0; i < len(pushes); i++ {
		for pushes[i].at.Sub(pushes[first].at) >= time.Second {
			first++
		}
		bodies[pushes[i].body], busiest = true, max(busiest, i-first+1)
	}
	if t.Logf("offered in %s and arrived in %s, at most %d in a second", offered, time.Since(start), busiest); len(bodies) != writes || busiest > 550 {
		t.Errorf("%d different writes have arrived", len(bodies))
	}
}

func TestAStrangersRepeatGetsNobodysReply(t *testing.T) {
	u := startBus(t, `queues: {q: {}}
routes: {signup: {match: POST /, queue: q, job: {unique: "{body.email}"}}}`)
	u.shops("POST /", `{"email": "a"}`, nil, "^202")
	u.shops("POST /", `{"email": "a"}`, nil, "^409", "!_weir")
}
