package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/http2"
)

// An h2Script is an h2Client that fails its test.
type h2Script struct {
	*h2Client
	t *testing.T
}

func connectHTTP2(t *testing.T, addr string) h2Script {
	t.Helper()
	c, err := dialHTTP2(addr, wideOpen)
	must(t, err)
	t.Cleanup(func() { c.Close() })
	return h2Script{c, t}
}

// ask sends a request without a body.
func (c h2Script) ask(stream uint32, method, target string, fields ...string) h2Script {
	c.sendFields(stream, true, head(method, target, fields...))
	return c
}

// begin sends the head of a request that goes on.
func (c h2Script) begin(stream uint32, method, target string, fields ...string) h2Script {
	c.sendFields(stream, false, head(method, target, fields...))
	return c
}

func (c h2Script) data(stream uint32, text string, end bool) h2Script {
	must(c.t, c.WriteData(stream, end, []byte(text)))
	return c
}

// expect reads the rest of a stream, which must match each pattern, or with ! must not.
func (c h2Script) expect(stream uint32, patterns ...string) h2Script {
	c.t.Helper()
	got := c.receive(stream).String()
	for _, pattern := range patterns {
		if pattern, absent := strings.CutPrefix(pattern, "!"); matches(pattern, got) == absent {
			c.t.Errorf("stream %d should match %#q: %v\n%.1000s", stream, pattern, !absent, got)
		}
	}
	return c
}

// await reads up to a frame of this type.
func (c h2Script) await(kind http2.FrameType) h2Script {
	c.t.Helper()
	for {
		frame, err := c.ReadFrame()
		if must(c.t, err); frame.Header().Type == kind {
			return c
		}
	}
}

func (c h2Script) awaitEnd() {
	c.t.Helper()
	if _, err := io.Copy(io.Discard, c); errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Error("the connection is still open")
	}
}

func TestHTTP2InventsNothingAndPassesTrailersAndHints(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	scripted(t, listener, func(conn net.Conn, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		fmt.Fprint(conn, "HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\nHTTP/1.1 200 OK\r\nx-a: 1\r\nX-A: 2\r\nTransfer-Encoding: chunked\r\n\r\n")
		if req.Method != http.MethodHead {
			fmt.Fprintf(conn, "6\r\n<html>\r\n0\r\nX-Saw: %s %v\r\n\r\n", body, req.Trailer)
		}
	})
	c := connectHTTP2(t, startWeir(t, proxyAll, "http://"+listener.Addr().String()).addr)
	c.begin(1, "POST", "/", "Content-Length: 3", "Trailer: X-Sum").data(1, "abc", false)
	c.sendFields(1, true, []string{"X-Sum: 7"})
	c.expect(1, `\A:status: 103\nlink: </a.css>\n:status: 200\n`, "^x-a: 1\nx-a: 2$", "^date: ", `^x-saw: abc map.*X-Sum:\[7\]`, `"<html>"`,
		"!content-type", "!content-length", "!transfer-encoding", "!(?s)link.*link")
	c.ask(3, "HEAD", "/").expect(3, ":status: 200", "!content-length", `^""$`)
}

func TestHTTP2CannotWriteItsOwnRequestToTheOrigin(t *testing.T) {
	var whole atomic.Int32
	w := inFrontOf(t, func(_ http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(r.Body); err == nil {
			whole.Add(1)
		}
	})
	const refused = ":status: 400|PROTOCOL_ERROR"
	for _, request := range [][]string{
		{"GET", "/a HTTP/1.1"},
		{"GET", "/a\r\nX: 1"},
		{"GET", "/a\tb"},
		{"GET", "http://other.test/"},
		{"GET /a", "/b"},
		{"GET\t/a", "/b"},
		{"GET", "/", "Host: a b"},
		{"GET", "/", "Host: a\r\nX: 1"},
		{"GET", "/", "host: not-the-authority.test"},
		{"GET", "/", "X: 1\r\nY: 2"},
		{"GET", "/", "X Y: 1"},
		{"POST", "/", "Transfer-Encoding: chunked"},
		{"POST", "/", "Trailer: X-Forwarded-For"},
		{"POST", "/", "Content-Length: 5"},
		{"POST", "/", "Content-Length: -1"},
	} {
		connectHTTP2(t, w.addr).ask(1, request[0], request[1], request[2:]...).expect(1, refused)
	}
	for _, lengths := range [][]string{{"Content-Length: 2"}, {"Content-Length: 9"}, {"Content-Length: 3", "Content-Length: 0"}} {
		connectHTTP2(t, w.addr).begin(1, "POST", "/", lengths...).data(1, "abc", true).expect(1, refused)
	}
	if whole.Load() > 0 {
		t.Errorf("the origin took %d of them", whole.Load())
	}
}

func TestHTTP2HasTheSameHeaderLimitAndCache(t *testing.T) {
	w := inFrontOf(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Cache-Control", "max-age=60") })
	c := connectHTTP2(t, w.addr)
	c.ask(1, "GET", "/", "Cookie: "+strings.Repeat("a", 40_000)).expect(1, ":status: 431", "problem")
	c.ask(3, "GET", "/"+strings.Repeat("a", 40_000)).expect(3, ":status: 414")
	c.ask(5, "GET", "/", "Cookie: "+strings.Repeat("a", 32<<10)).expect(5, ":status: 200")
	c.begin(7, "GET", "/").data(7, "", true).expect(7, "; hit", "^cache-control: max-age=60$")
	if !eventually(func() bool { return w.metric("weir_requests_total") == 4 }) {
		t.Errorf("%v requests are counted", w.metric("weir_requests_total"))
	}
	c.ask(9, "HEAD", "/a b").expect(9, ":status: 400", `^""$`)
}

func TestHTTP2LetsTheOriginDecideWhetherABodyIsSent(t *testing.T) {
	w := inFrontOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/refuse" {
			http.Error(w, "refused "+r.Header.Get("Expect"), http.StatusForbidden)
			return
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "got %s", body)
	})
	c := connectHTTP2(t, w.addr)
	c.begin(1, "PUT", "/accept", "Expect: 100-continue").await(http2.FrameHeaders).data(1, "hi", true).expect(1, `\A:status: 200`, "got hi")
	c.begin(3, "PUT", "/refuse", "Expect: 100-continue").expect(3, `\A:status: 403`, "refused 100-continue")
}

func TestHTTP2SendsAnEarlyAnswerWellBeforeItsReset(t *testing.T) {
	t.Parallel()
	c := connectHTTP2(t, startWeir(t, "").addr)
	began := time.Now()
	c.begin(1, "POST", "/").data(1, "abc", false).await(http2.FrameData).await(http2.FrameRSTStream)
	if took := time.Since(began); took < 100*time.Millisecond {
		t.Errorf("the reset came after %v", took)
	}
}

func TestHTTP2ResetsFreeTheOrigin(t *testing.T) {
	arrived, freed := make(chan struct{}), make(chan struct{})
	w := inFrontOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			flush(w, "a quiet stream")
		}
		arrived <- struct{}{}
		<-r.Context().Done()
		freed <- struct{}{}
	})
	c := connectHTTP2(t, w.addr).ask(1, "POST", "/")
	<-arrived
	must(t, c.WriteRSTStream(1, http2.ErrCodeCancel))
	<-freed
	c.ask(3, "GET", "/").await(http2.FrameData).Close()
	<-arrived
	<-freed
	if !eventually(func() bool { return w.metric(`weir_errors_total{error="client_gone"`) == 2 }) {
		t.Error("the exchanges are not counted as left")
	}
}

func TestHTTP2TimesOutSlowClients(t *testing.T) {
	t.Parallel()
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.Copy(w, noise(map[string]int64{"/small": 10, "/endless": 1 << 40}[r.URL.Path]))
	}))
	defer backend.Close()
	w := startWeir(t, proxyAll+"clients: {header_timeout: 1s, body_timeout: 200ms, send_timeout: 200ms}", backend.URL)
	kept := connectHTTP2(t, w.addr).ask(1, "GET", "/").expect(1, ":status: 200")
	silent := connectHTTP2(t, w.addr)
	unfinished := connectHTTP2(t, w.addr).ask(1, "GET", "/").expect(1, ":status: 200")
	must(t, unfinished.WriteHeaders(http2.HeadersFrameParam{StreamID: 3, BlockFragment: []byte{0x82}}))
	connectHTTP2(t, w.addr).ask(1, "GET", "/endless") // and never reads

	kept.begin(3, "POST", "/").data(3, "abc", false).expect(3, ":status: 408")
	shut := connectHTTP2(t, w.addr)
	must(t, shut.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize}))
	shut.ask(1, "GET", "/small").expect(1, "INTERNAL_ERROR").ask(3, "GET", "/endless").expect(3, "INTERNAL_ERROR").Close()
	silent.awaitEnd()
	unfinished.awaitEnd()
	if kept.ask(5, "GET", "/").expect(5, ":status: 200"); !eventually(func() bool { return w.metric("weir_connections") == 1 }) {
		t.Errorf("%v connections are open", w.metric("weir_connections"))
	}
}

func TestHTTP2EndsIdleConnections(t *testing.T) {
	t.Parallel()
	w := startWeir(t, "clients: {idle_timeout: 500ms}")
	connectHTTP2(t, w.addr).ask(1, "GET", "/").expect(1, ":status: 404").await(http2.FrameGoAway).awaitEnd()
}

func TestHTTP2DrainsByGoingAway(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	w := inFrontOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			close(arrived)
			<-release
		}
		fmt.Fprint(w, "done")
	})
	idle := connectHTTP2(t, w.addr).ask(1, "GET", "/").expect(1, "done")
	busy := connectHTTP2(t, w.addr).ask(1, "GET", "/slow")
	<-arrived
	must(t, w.cmd.Process.Signal(syscall.SIGTERM))
	idle.await(http2.FrameGoAway).awaitEnd()
	busy.await(http2.FrameGoAway)
	close(release)
	busy.expect(1, "done").awaitEnd()
	<-w.exited
}

func TestHTTP2DrainLetsASlowClientFinish(t *testing.T) {
	const size = 2 << 20 // the sockets hold it all, so weir is done long before the client
	w := inFrontOf(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, noise(size)) })
	c := connectHTTP2(t, w.addr).ask(1, "GET", "/").await(http2.FrameHeaders)
	must(t, w.cmd.Process.Signal(syscall.SIGTERM))
	for range 20 {
		time.Sleep(200 * time.Millisecond)
		must(t, c.WriteWindowUpdate(0, 1))
	}
	if r := c.receive(1); r.reset != nil || len(r.body) != size {
		t.Errorf("got %d bytes, and then %v", len(r.body), r.reset)
	}
}
