package e2e

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
)

// inFrontOf starts weir with default settings in front of a handler.
func inFrontOf(t *testing.T, handler http.HandlerFunc) *weir {
	t.Helper()
	t.Parallel()
	backend := httptest.NewServer(handler)
	t.Cleanup(backend.Close)
	return startWeir(t, proxyAll, backend.URL)
}

// A rawClient is a connection on which a test controls every byte.
type rawClient struct {
	net.Conn
	t      *testing.T
	reader *bufio.Reader
}

func connect(t *testing.T, addr string) *rawClient {
	t.Helper()
	conn, err := dial(addr)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return &rawClient{conn, t, bufio.NewReader(conn)}
}

func (c *rawClient) send(text string) *rawClient {
	c.t.Helper()
	_, err := io.WriteString(c, text)
	must(c.t, err)
	return c
}

// expect reads up to a line that holds text.
func (c *rawClient) expect(text string) *rawClient {
	c.t.Helper()
	for read := ""; !strings.Contains(read, text); {
		line, err := c.reader.ReadString('\n')
		if read += line; err != nil && !strings.Contains(read, text) {
			c.t.Fatalf("no %q in %q: %v", text, read, err)
		}
	}
	return c
}

func flush(w http.ResponseWriter, text string) {
	fmt.Fprint(w, text)
	_ = http.NewResponseController(w).Flush()
}

func TestEachPieceOfAStreamArrivesAtOnce(t *testing.T) {
	for name, header := range map[string][2]string{
		"events":    {"Content-Type", "text/event-stream"},
		"silent":    {"Content-Type", "text/plain"},
		"cacheable": {"Cache-Control", "max-age=60"},
	} {
		t.Run(name, func(t *testing.T) {
			next := make(chan struct{})
			w := inFrontOf(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set(header[0], header[1])
				flush(w, "")
				for i := range 3 {
					<-next
					flush(w, fmt.Sprintf("data: %d\n\n", i))
				}
			})
			resp, err := webClient.Get(w.url("/")) // which accepts gzip
			must(t, err)
			defer resp.Body.Close()
			for i := range 3 {
				next <- struct{}{}
				piece := make([]byte, len("data: 0\n\n"))
				if _, err := io.ReadFull(resp.Body, piece); string(piece) != fmt.Sprintf("data: %d\n\n", i) {
					t.Fatalf("piece %d is %q: %v", i, piece, err)
				}
			}
		})
	}
}

func echoTunnel(w http.ResponseWriter, r *http.Request) {
	conn, buffered, _ := http.NewResponseController(w).Hijack()
	defer conn.Close()
	fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\nwelcome\n", r.Header.Get("Upgrade"))
	_, _ = io.Copy(conn, buffered)
	fmt.Fprintln(conn, "goodbye")
}

const upgrade = "GET /socket HTTP/1.1\r\nHost: h\r\nConnection: keep-alive, Upgrade\r\nUpgrade: websocket\r\n\r\n"

func TestWebSocketsPassBothWays(t *testing.T) {
	c := connect(t, inFrontOf(t, echoTunnel).addr)
	c.send(upgrade + "early\n").expect("101").expect("Upgrade: websocket").expect("welcome").expect("early")
	c.send("ping\n").expect("ping")
	must(t, c.Conn.(interface{ CloseWrite() error }).CloseWrite())
	c.expect("goodbye")
}

func TestTheOriginCanAnswerWhileItReads(t *testing.T) {
	w := inFrontOf(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		for lines := bufio.NewScanner(r.Body); lines.Scan(); {
			flush(w, "got "+lines.Text()+"\n")
		}
	})
	c := connect(t, w.addr).send("POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n")
	c.send("2\r\na\n\r\n").expect("got a").send("2\r\nb\n\r\n").expect("got b").send("0\r\n\r\n").expect("0\r\n")
}

func TestTheOriginDecidesWhetherABodyIsSent(t *testing.T) {
	w := inFrontOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/refuse" {
			http.Error(w, "refused", http.StatusForbidden)
			return
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "got %s\n", body)
	})
	const head = " HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"
	connect(t, w.addr).send("PUT /accept" + head).expect("100 Continue").send("hi").expect("got hi")
	if first, _ := connect(t, w.addr).send("PUT /refuse" + head).reader.ReadString('\n'); !strings.Contains(first, "403") {
		t.Errorf("the first line is %q", first)
	}
	// An early refusal reaches a client that is still sending.
	connect(t, w.addr).send("PUT /refuse HTTP/1.1\r\nHost: h\r\nContent-Length: 9000000\r\n\r\n" + strings.Repeat("x", 9e6)).expect("refused")
}

func TestACutUploadIsNotTakenForAWholeOne(t *testing.T) {
	result := make(chan error)
	w := inFrontOf(t, func(_ http.ResponseWriter, r *http.Request) {
		_, err := io.ReadAll(r.Body)
		result <- err
	})
	for _, rest := range []string{"Content-Length: 9\r\n\r\nabc", "Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n"} {
		connect(t, w.addr).send("POST / HTTP/1.1\r\nHost: h\r\n" + rest).Close()
		if <-result == nil {
			t.Errorf("the origin read %q without an error", rest)
		}
	}
}

func TestAClientThatLeavesFreesTheOrigin(t *testing.T) {
	arrived, freed := make(chan struct{}), make(chan struct{})
	w := inFrontOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			flush(w, "a quiet stream")
		}
		arrived <- struct{}{}
		<-r.Context().Done()
		freed <- struct{}{}
	})
	for _, method := range []string{"POST", "GET"} {
		c := connect(t, w.addr).send(method + " / HTTP/1.1\r\nHost: h\r\n\r\n")
		<-arrived
		c.Close()
		<-freed
	}
	if !eventually(func() bool { return w.metric(`weir_errors_total{error="client_gone"`) == 2 }) {
		t.Error("the exchanges are not counted as left")
	}
}

func TestTheFetchBelongsToNoClient(t *testing.T) {
	arrived, release := make(chan struct{}, 9), make(chan struct{})
	w := inFrontOf(t, func(w http.ResponseWriter, _ *http.Request) {
		arrived <- struct{}{}
		<-release
		w.Header().Set("Cache-Control", "max-age=60")
		fmt.Fprintln(w, strings.Repeat("x", 12<<20), "the end") // more than any socket's buffers hold
	})
	const get = "GET /%d HTTP/1.1\r\nHost: h\r\n\r\n"
	leaver := connect(t, w.addr).send(fmt.Sprintf(get, 1))
	connect(t, w.addr).send(fmt.Sprintf(get, 2)) // and never reads
	<-arrived
	<-arrived
	waiters := []*rawClient{connect(t, w.addr).send(fmt.Sprintf(get, 1)), connect(t, w.addr).send(fmt.Sprintf(get, 2))}
	eventually(func() bool { return w.metric("weir_cache_waiters") == 2 })
	leaver.Close()
	close(release)
	for _, c := range waiters {
		c.expect("collapsed").expect("the end")
	}
	if len(arrived) > 0 {
		t.Error("the origin was asked again")
	}
}

func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func digest(r io.Reader) string {
	sum := sha256.New()
	n, err := io.Copy(sum, r)
	return fmt.Sprintf("%d %x %v", n, sum.Sum(nil), err)
}

func TestLargeBodiesStreamInBoundedMemory(t *testing.T) {
	size := int64(1 << 30)
	if raceDetector {
		size = 48 << 20
	} else if overTLS(t) {
		size = 256 << 20
	}
	w := inFrontOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			fmt.Fprint(w, digest(r.Body))
			return
		}
		w.Header().Set("Cache-Control", "max-age=60") // with no length, so weir tries to store it
		w.Header().Set("Content-Type", "video/mp4")
		_, _ = io.Copy(w, noise(size))
	})
	want := digest(noise(size))
	for _, method := range []string{http.MethodPut, http.MethodGet} {
		req, err := http.NewRequest(method, w.url("/"), map[string]io.Reader{http.MethodPut: noise(size)}[method])
		must(t, err)
		resp, err := webClient.Do(req)
		must(t, err)
		defer resp.Body.Close()
		expected := want
		if method == http.MethodPut {
			expected = digest(strings.NewReader(want))
		}
		if got := digest(resp.Body); got != expected {
			t.Errorf("%s: the body arrived changed: %s", method, got)
		}
	}
	requirePeakUnder(t, w, 100<<20)
}

func TestACutBodyResetsAClientThatHasNoOtherWayToTell(t *testing.T) {
	w := inFrontOf(t, func(w http.ResponseWriter, _ *http.Request) {
		flush(w, "half")
		panic(http.ErrAbortHandler)
	})
	if _, err := sendRaw(w.addr, "GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the response ended with %v", err)
	}
}

func TestUnreadInputDoesNotCutTheLastResponse(t *testing.T) {
	const size = 4 << 20
	w := inFrontOf(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(size))
		_, _ = io.Copy(w, noise(size))
	})
	c := connect(t, w.addr).send("GET / HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n").expect("\r\n\r\n").send("\r\n")
	if got := digest(c.reader); got != digest(noise(size)) {
		t.Errorf("the body arrived as %s", got)
	}
}

func TestWaitersThatLeaveStopWaiting(t *testing.T) {
	release := make(chan struct{})
	w := inFrontOf(t, func(http.ResponseWriter, *http.Request) { <-release })
	defer close(release)
	var clients []*rawClient
	for range 5 {
		clients = append(clients, connect(t, w.addr).send("GET / HTTP/1.1\r\nHost: h\r\n\r\n"))
	}
	waiting := func(n float64) bool { return eventually(func() bool { return w.metric("weir_cache_waiters") == n }) }
	if !waiting(4) {
		t.Fatal("they are not waiting")
	}
	for _, c := range clients {
		c.Close()
	}
	if !waiting(0) {
		t.Error("they are still waiting")
	}
}
