package e2e

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/weirproxy/weir/client"
)

// A collector takes spans by OTLP.
type collector struct {
	t   *testing.T
	url string

	mu    sync.Mutex
	spans []*otlp.Span
}

func startCollector(t *testing.T) *collector {
	c := &collector{t: t}
	c.url = startServer(t, func(_ http.ResponseWriter, r *http.Request) {
		var data otlp.TracesData
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, &data); err != nil || r.URL.Path != "/v1/traces" || r.Header.Get("X-Tenant") != "shop" {
			t.Errorf("the export to %s has %v: %v", r.URL, r.Header, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, resource := range data.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				c.spans = append(c.spans, scope.GetSpans()...)
			}
		}
	})
	return c
}

func (c *collector) keys(more string) string {
	return fmt.Sprintf("tracing: {otlp: %q, headers: {X-Tenant: shop}%s}\n", c.url, more)
}

// under returns the spans that descend from one, as "name(children)" in the order of their names.
func (c *collector) under(parent string) string {
	var names []string
	for _, s := range c.all() {
		if hex.EncodeToString(s.GetParentSpanId()) == parent {
			names = append(names, strings.TrimSuffix(s.GetName()+"("+c.under(hex.EncodeToString(s.GetSpanId()))+")", "()"))
		}
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

func (c *collector) all() []*otlp.Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spans
}

func (c *collector) gets(caller, want string) {
	c.t.Helper()
	parent := strings.Split(caller, "-")[2]
	if !eventually(func() bool { return c.under(parent) == want }) {
		c.t.Fatalf("the trace is %s, want %s", c.under(parent), want)
	}
}

// nameOf returns that of the span in a traceparent.
func (c *collector) nameOf(field string) string {
	for _, s := range c.all() {
		if field == fmt.Sprintf("00-%x-%x-01", s.GetTraceId(), s.GetSpanId()) {
			return s.GetName()
		}
	}
	return "none"
}

func callerNumber(n int) string { return fmt.Sprintf("00-%032x-%016x-01", n, n) }

const tracedShop = `access_log: access.log
upstreams: {app: {servers: [%q]}}
routes:
  site: {match: /, upstream: app}
  abroad: {match: /abroad, upstream: app, headers: {request: {remove: [traceparent]}}}
  price: {match: "GET /price/{sku}", upstream: app, cache: {ttl: 1m}, headers: {request: {remove: ["*"]}}}
  stock: {match: "GET /stock/{sku}", upstream: app}
  page: {match: "GET /page/{sku}", merge: {parts: {price: {path: "/price/{sku}", as: text}, stock: {path: "/stock/{sku}", as: text}}}}
  order: {match: POST /orders, queue: orders}
  signup: {match: POST /signups, publish: signup}
groups:
  mail: {topics: [signup], push: {upstream: app, path: /mail}}
  g: {topics: [t]}
queues:
  orders: {push: {upstream: app}}
  q: {}
`

func TestATraceRunsThroughRoutesPagesMessagesAndJobs(t *testing.T) {
	c, h := startCollector(t), startHook(t, func(hooked, http.Header) int { return 0 })
	u := startBus(t, c.keys(", sample: 0")+tracedShop, h.url)
	traced := func(n int) []string { return []string{"traceparent: " + callerNumber(n), "tracestate: a=b"} }
	u.shops("GET /a%FF?token=hush", "", append(traced(1), "User-Agent: \xff"), "^200")
	u.shops("GET /page/1", "", traced(2), "^200")
	u.shops("GET /page/1", "", traced(3), "^200")
	u.shops("POST /orders", "{}", traced(4), "^202")
	u.shops("POST /signups", "{}", traced(5), "^201")
	u.publish("signup", "{}", "traceparent", callerNumber(6))
	ask[client.BatchResults](u, http.StatusOK, "POST /v1/messages", `{"messages": [{"topic": "signup", "body": 1}]}`, "traceparent", callerNumber(7))
	ask[client.Job](u, http.StatusCreated, "POST /v1/jobs", `{"queue": "orders"}`, "traceparent", callerNumber(8))
	u.shops("GET /abroad", "", traced(9), "^200")
	u.shops("GET /unsampled", "", []string{"traceparent: nonsense", "tracestate: a=b"}, "^200")

	for i, want := range []string{
		"GET /(GET app)",
		"GET /page/{sku}(part price(GET app), part stock(GET app))",
		"GET /page/{sku}(part price, part stock(GET app))",
		"POST /orders(process orders(POST app))",
		"POST /signups(process mail(POST app))",
		"process mail(POST app)",
		"process mail(POST app)",
		"process orders(POST app)",
		"GET /abroad(GET app)",
	} {
		c.gets(callerNumber(i+1), want)
	}
	for _, p := range h.got() {
		switch parent, state := p.header.Get("Traceparent"), p.header.Get("Tracestate"); p.target {
		case "/abroad":
			if parent != "" {
				t.Errorf("the route has removed traceparent, and the backend gets %s", parent)
			}
		case "/unsampled":
			if !matches(`^00-[0-9a-f]{32}-[0-9a-f]{16}-0[02]$`, parent) || state != "" {
				t.Errorf("a new trace goes on as %q with %q", parent, state)
			}
		default:
			if !strings.HasSuffix(c.nameOf(parent), " app") || p.target == "/price/1" && state != "" || p.target == "/orders" && state != "a=b" {
				t.Errorf("%s is a child of %s, with the state %q", p.target, c.nameOf(parent), state)
			}
		}
	}
	if all := fmt.Sprint(c.all()); strings.Contains(all, "hush") || strings.Contains(all, "unsampled") || !matches(`weir.cache".{0,40}"hit"`, all) {
		t.Errorf("the spans are %s", all)
	}
	if log, _ := os.ReadFile(filepath.Join(u.cmd.Dir, "access.log")); !strings.Contains(string(log), fmt.Sprintf(`"trace_id":"%032x"`, 2)) {
		t.Errorf("the access log has %s", log)
	}
}

func TestASpanHasNoSecretOfAPathAndNoReply(t *testing.T) {
	t.Parallel()
	c := startCollector(t)
	backend := startServer(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "card 4111 hush", http.StatusBadRequest) })
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "weir.yaml"), fmt.Appendf(nil, c.keys("")+`upstreams: {app: {servers: [%q]}}
routes: {signup: {match: POST /signups, publish: signup}}
groups: {chat: {topics: [signup], push: {upstream: app, path: "/hooks/${WEIR_TEST_HOOK}"}}}
`, backend), 0o600))
	w, err := launch(dir, []string{"WEIR_TEST_HOOK=hush-hush"}, anyPorts...)
	must(t, err)
	defer func() { must(t, w.stop()) }()
	req, _ := http.NewRequest(http.MethodPost, "http://"+w.addr+"/signups", strings.NewReader("{}"))
	req.Header.Set("Traceparent", callerNumber(1))
	resp, err := http.DefaultClient.Do(req)
	must(t, err)
	resp.Body.Close()
	c.gets(callerNumber(1), "POST /signups(process chat(POST app))")
	if all := fmt.Sprint(c.all()); strings.Contains(all, "hush") || !matches(`/hooks/\$\{WEIR_TEST_HOOK\}.*the backend answered 400`, all) {
		t.Errorf("the spans are %s", all)
	}
}

func TestWithTracingOffACallersTraceIsCarriedAsItIs(t *testing.T) {
	h := startHook(t, func(hooked, http.Header) int { return 0 })
	u, caller := startBus(t, tracedShop, h.url), client.Trace{Parent: callerNumber(1), State: "a=b"}
	u.shops("GET /a", "", []string{"traceparent: " + caller.Parent}, "^200")
	u.shops("GET /price/1", "", []string{"traceparent: " + caller.Parent}, "^200")
	if got := h.got(); got[0].header.Get("Traceparent") != caller.Parent || got[1].header.Get("Traceparent") != "" {
		t.Errorf("the backend has got %v", got)
	}

	c := client.New(u.api, u.token)
	_, err := c.Publish(t.Context(), "t", 1, client.WithTrace(caller))
	must(t, err)
	_, err = c.Enqueue(t.Context(), "q", 1, client.WithTrace(caller))
	must(t, err)
	u.restart((*weir).stop)
	c, seen := client.New(u.api, u.token), make(chan client.Trace, 2)
	ctx, stop := context.WithCancel(t.Context())
	worker := client.NewWorker(c)
	client.Handle(worker, "q", func(_ context.Context, task client.Task[int]) (any, error) {
		seen <- task.Trace
		return 1, nil
	})
	var consumers sync.WaitGroup
	defer consumers.Wait()
	defer stop()
	consumers.Go(func() { _ = worker.Run(ctx) })
	consumers.Go(func() {
		_ = client.Subscribe(ctx, c, "g", func(_ context.Context, d client.Delivery[int]) error {
			seen <- d.Trace
			return nil
		})
	})
	for range 2 {
		if got := <-seen; got != caller {
			t.Errorf("a handler continues %v", got)
		}
	}
}

func TestACollectorThatHangsHoldsUpNothing(t *testing.T) {
	t.Parallel()
	asked := make(chan struct{}, 100)
	hanging := startServer(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		asked <- struct{}{}
		<-r.Context().Done()
	})
	c, h := startCollector(t), startHook(t, func(hooked, http.Header) int { return 0 })
	u := &busUser{weir: startWeir(t, "tracing: {otlp: %q}\n"+tracedShop, hanging, h.url), t: t}
	u.shops("GET /a", "", nil, "^200")
	<-asked
	u.shops("GET /a", "", nil, "^200")

	must(t, os.WriteFile(filepath.Join(u.cmd.Dir, "weir.yaml"), fmt.Appendf(nil, c.keys("")+tracedShop, h.url), 0o600))
	ask[client.Reloaded](u, http.StatusOK, "POST /v1/reload", "")
	u.shops("GET /a", "", nil, "^200")
	must(t, u.stop())
	if got := c.under(""); got != "GET /(GET app)" {
		t.Errorf("after a reload and a stop the next collector has %q", got)
	}
}
