package gateway

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/accesslog"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/guard"
	"github.com/weirproxy/weir/internal/httpcache"
	"github.com/weirproxy/weir/internal/metrics"
	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/tracing"
	"github.com/weirproxy/weir/internal/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start serves a gateway in this process, and returns it with a connection to it.
func start(t *testing.T) (*Gateway, net.Conn) {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		w.Header().Set("ETag", `"1"`)
		w.Header().Set("Vary", "Accept-Language, Accept-Encoding")
		fmt.Fprint(w, strings.Repeat(" ", 1500), "1")
	}))
	t.Cleanup(backend.Close)
	cfg, err := config.Parse("test", fmt.Appendf(nil, `
upstreams: {app: {servers: [%q]}}
routes:
  all: {match: /, upstream: app}
  item:
    match: GET /item/{sku}.html
    upstream: app
    cache: {ttl: 1h, vary: ["{cookie.region}", "{header.Accept-Language}"], bypass: ["{cookie.session}"], ignore: {query: [utm_*]}}
  page: {match: "/page/{sku}", merge: {parts: {a: "/item/{sku}.html", b: "/plain?id={sku}"}}}
  guarded:
    match: GET /guarded/{sku}
    upstream: app
    path: /v2/{sku}
    deny: {ips: [10.0.0.0/8], user_agents: [scrapy]}
    auth: {keys: [k]}
    cors: {origins: ["https://shop.test"]}
    params: {sku: int, area: {pattern: "[0-9_]+", default: "1"}}
    limits: [{key: "{ip}", rate: 1000000/s}, {concurrent: 5}]
    headers: {response: {set: {X-Area: "{area}"}}}
    cache: {ttl: 1h, vary: ["{header.Accept-Language}"]}
`, backend.URL))
	must(t, err)
	store, log := httpcache.NewStore(cfg.Cache), accesslog.New()
	out, err := accesslog.Open(os.DevNull)
	must(t, err)
	log.Switch(out)
	g := New(store, metrics.NewRegistry(), log, new(tracing.Tracer))
	g.Apply(cfg, Surroundings{})
	server := wire.NewServer(g)
	server.SetLimits(cfg.Clients)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server.Start(listener)
	conn, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	t.Cleanup(func() {
		conn.Close()
		listener.Close()
		server.Drain(t.Context())
		g.Close()
		store.Close()
		log.Close()
	})
	return g, conn
}

func TestAHitAllocatesNothing(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector allocates")
	}
	const browser = "Connection: keep-alive\r\nUser-Agent: Mozilla/5.0\r\nAccept: text/html,*/*;q=0.8\r\n" +
		"Accept-Encoding: gzip, deflate, br, zstd\r\nAccept-Language: de-DE,de;q=0.9\r\nCookie: region=eu; _ga=1\r\n"
	_, conn := start(t)
	reply := make([]byte, 4096)
	for _, request := range [][2]string{
		{"/plain?id=1", ""},
		{"/browser", browser},
		{"/item/a%20b.html?utm_source=x&q=1", browser},
		{"/conditional", browser + "If-None-Match: W/\"1\"\r\n"},
		{"/guarded/7?junk=1&area=2_1", browser + "X-Api-Key: k\r\nOrigin: https://shop.test\r\n"},
		{"/page/1", browser},
		{"/range", "Range: bytes=1-5\r\n"},
	} {
		text := fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: h\r\n%s\r\n", request[0], request[1])
		var n int
		hits := func() (allocations uint64) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for range 2000 {
				_, _ = conn.Write(text)
				n, _ = conn.Read(reply)
			}
			runtime.ReadMemStats(&after)
			return after.Mallocs - before.Mallocs
		}
		hits()
		// A few belong to the passing of time, and to the log's buffer.
		if allocations := hits(); allocations > 100 || !regexp.MustCompile(`; hit|max-age=(600|59.)\r\nETag`).Match(reply[:n]) {
			t.Errorf("%s: %d allocations in 2000 requests, the last answered with\n%.300s", request[0], allocations, reply)
		}
	}
}

type panicking struct{}

func (panicking) Serve(*exchange.Request, *exchange.Response) error { panic("a bug") }

func TestAPanicCostsOneRequest(t *testing.T) {
	g, conn := start(t)
	var pattern route.Pattern
	must(t, pattern.UnmarshalText([]byte("/bug")))
	broken := *g.plan.Load()
	broken.routes.Add(pattern, &compiledRoute{
		observer: g.unrouted, guard: new(guard.Guard),
		main: way{httpcache.NewStage(g.store, httpcache.Route{Origin: panicking{}}), new(origin)},
	})
	g.plan.Store(&broken)
	reader := bufio.NewReader(conn)
	for _, step := range []string{"GET /bug 500", "POST /bug 500", "GET /bug 500", "GET /fine 200"} {
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: h\r\n\r\n", step[:len(step)-4])
		resp, err := http.ReadResponse(reader, nil)
		must(t, err)
		body, _ := io.ReadAll(resp.Body)
		if resp.Body.Close(); resp.Status[:3] != step[len(step)-3:] || bytes.Contains(body, []byte("a bug")) {
			t.Errorf("%s: got %s %s", step, resp.Status, body)
		}
	}
}

var raceDetector = func() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}()
