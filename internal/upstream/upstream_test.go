package upstream

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/metrics"
)

// A rig is an upstream that lasts as long as a test.
type rig struct {
	*Upstream
	t *testing.T
}

func newRig(t *testing.T, settings string, args ...any) *rig {
	r := &rig{t: t}
	r.load(settings, args...)
	t.Cleanup(r.Close)
	return r
}

func (r *rig) load(settings string, args ...any) {
	r.t.Helper()
	cfg, err := config.Parse("test", fmt.Appendf(nil, "upstreams: {app: "+settings+"}", args...))
	if err != nil {
		r.t.Fatal(err)
	}
	r.Upstream = New(cfg.Upstreams["app"], r.Upstream, metrics.NewRegistry().Upstream("app"))
}

func (r *rig) patch(body string, args ...any) error {
	var change client.UpstreamChange
	if err := json.Unmarshal(fmt.Appendf(nil, body, args...), &change); err != nil {
		return err
	}
	return r.Change(change)
}

func (r *rig) mustPatch(body string, args ...any) {
	r.t.Helper()
	if err := r.patch(body, args...); err != nil {
		r.t.Fatal(err)
	}
}

func request(method string) *exchange.Request {
	return &exchange.Request{Method: method, Target: "/", Body: exchange.Body{Length: exchange.Unknown}}
}

// ask returns the response's status, and its body or weir's error.
func (r *rig) ask(req *exchange.Request) string {
	resp := new(exchange.Response)
	defer resp.Discard()
	if err := r.Serve(req, resp); err != nil {
		return fmt.Sprint(exchange.AsError(err).Status, " ", exchange.AsError(err).Code)
	}
	body, _ := io.ReadAll(resp.Body.AsStream())
	return fmt.Sprintf("%d %s", resp.Status, body)
}

func (r *rig) expect(times int, want string) {
	r.t.Helper()
	for range times {
		if got := r.ask(request("GET")); got != want {
			r.t.Fatalf("got %q, want %q", got, want)
		}
	}
}

func (r *rig) await(holds func(client.UpstreamStatus) bool) {
	r.t.Helper()
	for end := time.Now().Add(20 * time.Second); !holds(r.Status()); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			r.t.Fatalf("the status is still %+v", r.Status())
		}
	}
}

// A backend counts its requests, and answers them as it was last told.
type backend struct {
	url      string
	requests atomic.Int32
	answer   atomic.Value
}

func newBackend(t *testing.T, answer http.HandlerFunc) *backend {
	b := new(backend)
	b.answer.Store(answer)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.requests.Add(1)
		b.answer.Load().(http.HandlerFunc)(w, r)
	}))
	t.Cleanup(server.Close)
	b.url = server.URL
	return b
}

func says(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func holds(until <-chan struct{}) http.HandlerFunc {
	return func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-until:
		case <-r.Context().Done():
		}
	}
}

func drops(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func diesAfterItsHeader(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Length", "9")
	_ = http.NewResponseController(w).Flush()
	drops(w, r)
}

func TestOnlyIdempotentRequestsGoToASecondServer(t *testing.T) {
	for name, sick := range map[string]http.HandlerFunc{
		"dropped": drops, "503": says(503, ""), "cut": diesAfterItsHeader, "hung": holds(nil),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bad, good := newBackend(t, sick), newBackend(t, says(200, "good"))
			const settings = "{servers: [%q, %q], timeout: 1s, retries: {timeout: 300ms}}"
			newRig(t, settings, bad.url, good.url).expect(2, "200 good")
			got := newRig(t, settings, bad.url, good.url).ask(request("POST"))
			if bad.requests.Load() != 2 || good.requests.Load() != 2 {
				t.Errorf("the POST got %q, and the servers %d and %d requests", got, bad.requests.Load(), good.requests.Load())
			}
		})
	}
}

func TestRetriesCannotStormButFailoverIsFree(t *testing.T) {
	a, b := newBackend(t, says(503, "")), newBackend(t, says(503, ""))
	const settings = "{servers: [%q, %q], breaker: false, health: {passive: false}}"
	newRig(t, settings, a.url, b.url).expect(300, "503 ")
	if seen := a.requests.Load() + b.requests.Load(); seen <= 300 || seen > 342 {
		t.Errorf("300 requests became %d", seen)
	}
	b.answer.Store(says(200, ""))
	newRig(t, settings, a.url, b.url).expect(300, "200 ")
}

func TestABrokenURLIsRetriedOnlyWithinTheBudget(t *testing.T) {
	t.Parallel()
	answer := func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}
	a, b := newBackend(t, answer), newBackend(t, answer)
	r := newRig(t, "{servers: [%q, %q]}", a.url, b.url)
	for range 20 {
		if got := r.ask(request("POST")) + r.ask(request("POST")); got != "200 200 " {
			t.Fatal(got)
		}
		r.expect(10, "503 ")
		time.Sleep(75 * time.Millisecond) // so that the first failures are no longer recent
	}
	if retries := r.Status().Retries; retries > 36 {
		t.Errorf("240 requests had %d retries", retries)
	}
}

func TestOneTimeoutBoundsAllAttempts(t *testing.T) {
	t.Parallel()
	a, b := newBackend(t, holds(nil)), newBackend(t, holds(nil))
	r, req, start := newRig(t, "{servers: [%q, %q], retries: {timeout: 600ms}}", a.url, b.url), request("GET"), time.Now()
	req.Timeout = time.Second
	if got, took := r.ask(req), time.Since(start); got != "504 http_response_timeout" || took < time.Second || took > 1500*time.Millisecond {
		t.Errorf("got %q after %v", got, took)
	}
}

func TestAFailingServerIsEjectedUnlessItIsTheLast(t *testing.T) {
	a, b := newBackend(t, says(500, "")), newBackend(t, says(200, ""))
	r := newRig(t, "{servers: [%q, %q], health: {passive: {cooldown: 1h}}, breaker: {failures: 1000, rate: 1}}", a.url, b.url)
	for range 50 {
		r.ask(request("GET"))
	}
	b.answer.Store(says(500, "last"))
	r.expect(100, "500 last")
	if servers := r.Status().Servers; a.requests.Load() != 5 || servers[0].Health != "ejected" || servers[1].Health != "up" {
		t.Errorf("after %d failures: %+v", a.requests.Load(), servers)
	}
}

func TestOneBadServerOpensNoBreakerButAllDo(t *testing.T) {
	a, b := newBackend(t, says(500, "")), newBackend(t, says(200, ""))
	r := newRig(t, "{servers: [{url: %q, weight: 50}, %q], health: {passive: false}}", a.url, b.url)
	for range 200 {
		if got := r.ask(request("POST")); strings.HasPrefix(got, "503") {
			t.Fatal(got)
		}
	}
	b.answer.Store(says(500, ""))
	for range 200 {
		r.ask(request("POST"))
	}
	if err := r.Serve(request("POST"), new(exchange.Response)); r.Status().Breaker != "open" || !MayResend(request("POST"), err) {
		t.Errorf("got %v and %+v", err, r.Status())
	}
}

func TestActiveChecksTakeServersOutAndBack(t *testing.T) {
	a, b := newBackend(t, says(503, "a")), newBackend(t, says(200, "b"))
	r := newRig(t, "{servers: [%q, %q], retries: false, health: {path: /healthz, every: 10ms}}", a.url, b.url)
	await := func(want string) {
		t.Helper()
		r.await(func(s client.UpstreamStatus) bool { return s.Servers[0].Health+" "+s.Servers[1].Health == want })
	}
	await("down up")
	r.expect(10, "200 b")
	b.answer.Store(says(503, "b"))
	await("down down")
	r.expect(10, "503 destination_unavailable")
	a.answer.Store(says(200, "a"))
	await("up down")
	r.expect(10, "200 a")

	r.Close()
	time.Sleep(50 * time.Millisecond) // for a check that was on its way
	checks := a.requests.Load()
	if time.Sleep(50 * time.Millisecond); a.requests.Load() != checks {
		t.Error("the checks go on")
	}
}

func TestAServerTooBusyForItsChecksIsTheLastResort(t *testing.T) {
	busy := newBackend(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" {
			holds(nil)(w, r)
		}
	})
	r := newRig(t, "{servers: [%q], health: {path: /healthz, timeout: 20ms}}", busy.url)
	r.await(func(s client.UpstreamStatus) bool { return s.Servers[0].Health == "down" })
	r.expect(1, "200 ")
}

func TestADrainedServerFinishesAndGetsNoMore(t *testing.T) {
	release, finished := make(chan struct{}), make(chan string)
	a, b := newBackend(t, holds(release)), newBackend(t, says(200, "b"))
	const settings = "{servers: [%q, %q]}"
	r := newRig(t, settings, a.url, b.url)
	go func() { finished <- r.ask(request("GET")) }()
	r.await(func(s client.UpstreamStatus) bool { return s.Servers[0].Active == 1 })
	r.mustPatch(`{"drain": [%q]}`, a.url+"/")
	close(release)
	if got, s := <-finished, r.Status().Servers[0]; got != "200 " || !s.Drained || s.Active+s.Idle != 0 {
		t.Errorf("got %q and %+v", got, s)
	}
	r.load(settings, a.url, b.url)
	r.mustPatch(`{"pool": {"max": 5}}`)
	r.expect(4, "200 b")
	r.mustPatch(`{"drain": [%q]}`, strings.TrimPrefix(b.url, "http://"))
	r.expect(4, "200 ")
	r.mustPatch(`{"drain": [%q, %q]}`, a.url, b.url)
	r.expect(9, "503 destination_unavailable")
	r.mustPatch(`{"drain": []}`)
	if got := r.ask(request("GET")) + r.ask(request("GET")); len(got) != len("200 200 b") {
		t.Errorf("got %q", got)
	}
}

func TestAResizedPoolLastsUntilTheFileChangesIt(t *testing.T) {
	const settings = `{servers: ["unix:/a"], timeout: %s, pool: {max: %d}}`
	r := newRig(t, settings, "1s", 4)
	r.mustPatch(`{"pool": {"max": "auto", "queue": 0}}`)
	if r.load(settings, "2s", 4); !r.Status().Pool.Auto || r.Status().Pool.Queue != 0 {
		t.Errorf("got %+v", r.Status().Pool)
	}
	if r.load(settings, "2s", 5); r.Status().Pool != (client.PoolStatus{Max: 5, Queue: 4096, Idle: 1024}) {
		t.Errorf("got %+v", r.Status().Pool)
	}
}

func TestABadChangeIsNamedAndChangesNothing(t *testing.T) {
	r := newRig(t, `{servers: ["unix:/a"]}`)
	for body, want := range map[string]string{
		`{"pool": {}}`:                                  "name a change",
		`{"pool": {"max": -1}}`:                         "above zero, or auto",
		`{"pool": {"max": "lots"}}`:                     "above zero, or auto",
		`{"pool": {"queue": -1}, "drain": ["unix:/a"]}`: "pool.queue: must be from 0",
		`{"pool": {"max": 1}, "drain": ["unix:/b"]}`:    `"unix:/b" is not a server of app; its servers are unix:/a`,
	} {
		err := r.patch("%s", body)
		if s := r.Status(); err == nil || !strings.Contains(err.Error(), want) || s.Pool.Max != 1024 || s.Servers[0].Drained {
			t.Errorf("%s: got %v and %+v", body, err, s)
		}
	}
}

func TestIdleConnectionsAreBounded(t *testing.T) {
	release := make(chan struct{})
	r := newRig(t, "{servers: [%q], pool: {idle: 2}}", newBackend(t, holds(release)).url)
	for range 5 {
		go r.ask(request("GET"))
	}
	r.await(func(s client.UpstreamStatus) bool { return s.Servers[0].Active == 5 })
	close(release)
	r.await(func(s client.UpstreamStatus) bool { return s.Pool.Active == 0 && s.Servers[0].Idle == 2 })
	if r.mustPatch(`{"pool": {"idle": 0}}`); r.Status().Servers[0].Idle != 0 {
		t.Errorf("got %+v", r.Status())
	}
}

func TestABreakerClosesOnceAnyServerHasRecovered(t *testing.T) {
	for _, recovers := range []int{0, 1} {
		servers := []*backend{newBackend(t, says(500, "")), newBackend(t, says(500, ""))}
		r := newRig(t, "{servers: [%q, %q], balance: ip_hash}", servers[0].url, servers[1].url)
		r.breaker.Trip(time.Now())
		servers[recovers].answer.Store(says(200, ""))
		for range servers {
			req := request("GET")
			req.IP = "127.0.0.1"
			r.breaker.Hurry()
			r.ask(req)
		}
		if r.breaker.IsOpen() {
			t.Errorf("server %d got %d of the probes", recovers, servers[recovers].requests.Load())
		}
	}
}

func TestARetryAvoidsAServerThatWasDrainedMeanwhile(t *testing.T) {
	release, finished := make(chan struct{}), make(chan string)
	a := newBackend(t, func(w http.ResponseWriter, r *http.Request) {
		holds(release)(w, r)
		drops(w, r)
	})
	b, c := newBackend(t, says(200, "b")), newBackend(t, says(200, "c"))
	r := newRig(t, "{servers: [%q, %q, %q]}", a.url, b.url, c.url)
	go func() { finished <- r.ask(request("GET")) }()
	r.await(func(s client.UpstreamStatus) bool { return s.Servers[0].Active == 1 })
	r.mustPatch(`{"drain": [%q]}`, b.url)
	close(release)
	if got := <-finished; got != "200 c" {
		t.Errorf("got %q", got)
	}
}

func TestNewWeightsApplyAtOnce(t *testing.T) {
	a, b := newBackend(t, says(200, "a")), newBackend(t, says(200, "b"))
	const settings = "{servers: [{url: %q, weight: %d}, %q]}"
	r := newRig(t, settings, a.url, 1000, b.url)
	r.expect(100, "200 a")
	r.load(settings, a.url, 1, b.url)
	for range 20 {
		r.ask(request("GET"))
	}
	if got := b.requests.Load(); got != 10 {
		t.Errorf("one of two equals got %d of 20", got)
	}
}
