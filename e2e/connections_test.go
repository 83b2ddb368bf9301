package e2e

import (
	"bufio"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func TestUpstreamConnectionsAreKept(t *testing.T) {
	for _, kind := range []string{"tcp", "tls", "unix", "ipv6"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			var dialed atomic.Int32
			backend := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				fmt.Fprint(w, strings.Repeat("x", 40_000), "from ", r.Header.Get("X-Forwarded-For"))
			}))
			backend.Config.ConnState = func(_ net.Conn, state http.ConnState) {
				if state == http.StateNew {
					dialed.Add(1)
				}
			}
			t.Cleanup(backend.Close)
			upstream, listen, peer := startOver(t, kind, backend)
			dir := t.TempDir()
			config := fmt.Sprintf("listen: %q\napi: {listen: 127.0.0.1:0}\nupstreams: {app: %s}\nroutes: {all: {match: /, upstream: app}}", listen, upstream)
			must(t, os.WriteFile(filepath.Join(dir, "weir.yaml"), []byte(config), 0o600))
			w, err := launch(dir, nil)
			must(t, err)
			defer func() { must(t, w.stop()) }()

			c := connect(t, w.addr)
			for range 5 {
				c.send("GET / HTTP/1.1\r\nHost: h\r\n\r\n").expect("from " + peer)
				c.send("PUT / HTTP/1.1\r\nHost: h\r\nContent-Length: 9000\r\n\r\n" + strings.Repeat("x", 9000)).expect("from " + peer)
			}
			if dialed.Load() > 2 { // a write avoids a connection that has been idle for a second
				t.Errorf("ten requests took %d connections", dialed.Load())
			}
		})
	}
}

// startOver starts a backend, and returns its upstream, an address of the same kind for weir, and what
// a client there is called.
func startOver(t *testing.T, kind string, backend *httptest.Server) (upstream, listen, peer string) {
	t.Helper()
	dir, err := os.MkdirTemp("", "weir") // a socket's path must be short
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	switch kind {
	case "tls":
		backend.StartTLS()
		ca := filepath.Join(dir, "ca.pem")
		must(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: backend.Certificate().Raw}), 0o600))
		return fmt.Sprintf("{servers: [%q], tls: {ca: %q, server_name: example.com}}", backend.URL, ca), "127.0.0.1:0", "127.0.0.1"
	case "unix":
		backend.Listener.Close()
		backend.Listener, err = net.Listen("unix", dir+"/app")
		must(t, err)
		backend.Start()
		return fmt.Sprintf(`{servers: ["unix:%s/app"]}`, dir), "unix:" + dir + "/weir", "unix"
	case "ipv6":
		listener, err := net.Listen("tcp", "[::1]:0")
		if err != nil {
			t.Skip("this machine has no IPv6 loopback")
		}
		backend.Listener.Close()
		backend.Listener, listen, peer = listener, "[::1]:0", "::1"
	default:
		listen, peer = "127.0.0.1:0", "127.0.0.1"
	}
	backend.Start()
	return fmt.Sprintf("{servers: [%q]}", backend.URL), listen, peer
}

func TestAnUntrustedCertificateIsRefused(t *testing.T) {
	t.Parallel()
	backend := httptest.NewTLSServer(http.NotFoundHandler())
	defer backend.Close()
	connect(t, startWeir(t, proxyAll, backend.URL).addr).send("GET / HTTP/1.1\r\nHost: h\r\n\r\n").expect("error=tls_certificate_error")
}

// The origin closes each connection after one reply, without saying so: at once, or only when the next
// request has arrived on it.
func TestAConnectionThatTheOriginClosedCostsNoRequest(t *testing.T) {
	for method, closeAtOnce := range map[string]bool{"GET": false, "POST": true} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			must(t, err)
			defer listener.Close()
			closed := make(chan struct{}, 100)
			go func() {
				for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
					reader := bufio.NewReader(conn)
					_, _ = http.ReadRequest(reader)
					fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nfine\n")
					if !closeAtOnce {
						_, _ = reader.Peek(1)
					}
					conn.Close()
					closed <- struct{}{}
				}
			}()
			c := connect(t, startWeir(t, proxyAll, "http://"+listener.Addr().String()).addr)
			for range 50 {
				if c.send(method + " / HTTP/1.1\r\nHost: h\r\n\r\n").expect("HTTP/1.1 200").expect("fine"); closeAtOnce {
					<-closed
				}
			}
		})
	}
}

func TestRequestsInPiecesAndBunchesAreAllAnswered(t *testing.T) {
	w := inFrontOf(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=60")
		fmt.Fprintln(w, "path", r.URL.Path)
	})
	c := connect(t, w.addr)
	var all strings.Builder
	const requests = 3000
	for i := range requests {
		fmt.Fprintf(&all, "GET /%d HTTP/1.1\r\nHost: h\r\n\r\n", i%50)
	}
	go func() {
		for i, rest := 1, all.String(); rest != ""; i++ {
			n, _ := io.WriteString(c, rest[:min(len(rest), 1+i*i%97)])
			rest = rest[max(n, 1):]
		}
	}()
	for i := range requests {
		c.expect(fmt.Sprintf("path /%d\n", i%50))
	}
}

func TestClientsPastTheLimitAreTurnedAway(t *testing.T) {
	t.Parallel()
	w := startWeir(t, "clients: {max_connections: 1}")
	first := connect(t, w.addr).send("GET / HTTP/1.1\r\nHost: h\r\n\r\n").expect("404")
	connect(t, w.addr).expect("503").expect("Retry-After")
	first.send("GET / HTTP/1.1\r\nHost: h\r\n\r\n").expect("404")
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	t.Parallel()
	dropped := make(chan struct{})
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.Copy(w, noise(1<<40))
		close(dropped)
	}))
	defer backend.Close()
	w := startWeir(t, proxyAll+"clients: {send_timeout: 200ms}", backend.URL)
	connect(t, w.addr).send("GET / HTTP/1.1\r\nHost: h\r\n\r\n")
	select {
	case <-dropped:
	case <-time.After(patience):
		t.Error("the origin is still sending")
	}
}

func TestSlowClientsAreTimedOutAndHurtNoOne(t *testing.T) {
	t.Parallel()
	backend := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer backend.Close()
	w := startWeir(t, proxyAll+"clients: {header_timeout: 1s, body_timeout: 1s}", backend.URL)
	var slow []*rawClient
	for range 50 {
		slow = append(slow, connect(t, w.addr).send("POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\nabc"))
		dripping := connect(t, w.addr).send("GET / HTTP/1.1\r\nHost: h\r\nX: ")
		slow = append(slow, dripping)
		go func() { // a byte now and then buys no time
			for tick, err := time.Tick(100*time.Millisecond), error(nil); err == nil; <-tick {
				_, err = io.WriteString(dripping, "x")
			}
		}()
		askOnce(t, w.addr)
	}
	for _, c := range slow {
		c.expect("408")
	}
}

func TestReloadsUnderLoadDropNothing(t *testing.T) {
	var fetches atomic.Int32
	w := inFrontOf(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/socket":
			echoTunnel(w, r)
		case "/cached":
			fetches.Add(1)
			w.Header().Set("Cache-Control", "max-age=600")
		}
	})
	socket := connect(t, w.addr).send(upgrade).expect("welcome")
	var stop atomic.Bool
	var clients sync.WaitGroup
	for _, request := range []string{"GET /cached", "GET /cached", "GET /pass", "POST /write"} {
		c := connect(t, w.addr)
		clients.Go(func() {
			for !stop.Load() {
				c.send(request + " HTTP/1.1\r\nHost: h\r\n\r\n")
				resp, err := http.ReadResponse(c.reader, nil)
				if err != nil || resp.Body.Close() != nil || resp.StatusCode != http.StatusOK {
					t.Errorf("%s: %v, %v", request, resp, err)
					return
				}
			}
		})
	}
	for range 30 {
		_, err := w.call(http.MethodPost, "/v1/reload", "")
		must(t, err)
		socket.send("ping\n").expect("ping")
	}
	stop.Store(true)
	clients.Wait()
	if fetches.Load() != 1 {
		t.Errorf("the cached page was fetched %d times", fetches.Load())
	}
}

func TestADrainEndsIdleConnectionsAndFinishesBusyOnes(t *testing.T) {
	arrived, release := make(chan struct{}), make(chan struct{})
	w := inFrontOf(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			close(arrived)
			<-release
		}
		fmt.Fprintln(w, "done")
	})
	idle := connect(t, w.addr).send("GET / HTTP/1.1\r\nHost: h\r\n\r\n").expect("done")
	busy := connect(t, w.addr).send("GET /slow HTTP/1.1\r\nHost: h\r\n\r\n")
	<-arrived
	must(t, w.cmd.Process.Signal(syscall.SIGTERM))
	if _, err := idle.reader.ReadByte(); err != io.EOF {
		t.Errorf("the idle connection got %v", err)
	}
	if _, err := w.call(http.MethodGet, "/readyz", ""); err == nil || !strings.Contains(err.Error(), "503") {
		t.Errorf("readyz gave %v", err)
	}
	close(release)
	busy.expect("Connection: close").expect("done")
	<-w.exited
}

func TestADrainCutsWhatOutlastsItsTimeout(t *testing.T) {
	t.Parallel()
	backend := httptest.NewServer(http.HandlerFunc(echoTunnel))
	defer backend.Close()
	w := startWeir(t, proxyAll+"clients: {drain_timeout: 200ms}", backend.URL)
	connect(t, w.addr).send(upgrade).expect("welcome")
	must(t, w.stop())
	if !strings.Contains(w.stderr(), "cut=1") {
		t.Errorf("the log is\n%s", w.stderr())
	}
}

// scripted starts an origin that hands each request, with its connection, to answer.
func scripted(t *testing.T, listener net.Listener, answer func(net.Conn, *http.Request)) {
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				reader := bufio.NewReader(conn)
				for req, err := http.ReadRequest(reader); err == nil; req, err = http.ReadRequest(reader) {
					answer(conn, req)
				}
			}()
		}
	}()
}

// A corked connection sends all that was written to it in one piece, when it is next read.
type corked struct {
	net.Conn
	held []byte
}

func (c *corked) Write(p []byte) (int, error) {
	c.held = append(c.held, p...)
	return len(p), nil
}

func (c *corked) Read(p []byte) (int, error) {
	_, _ = c.Conn.Write(c.held)
	c.held = nil
	return c.Conn.Read(p)
}

type corking struct{ net.Listener }

func (l corking) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return &corked{Conn: conn}, err
}

func TestStrayBytesInsideTLSAreNotTheNextResponse(t *testing.T) {
	t.Parallel()
	borrowed := httptest.NewUnstartedServer(nil) // for its certificate
	upstream, _, _ := startOver(t, "tls", borrowed)
	borrowed.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	scripted(t, tls.NewListener(corking{listener}, borrowed.TLS), func(conn net.Conn, req *http.Request) {
		const reply = "HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n"
		if fmt.Fprint(conn, reply); req.Method == http.MethodHead {
			fmt.Fprint(conn, reply+"forged\n")
		} else {
			fmt.Fprint(conn, "honest\n")
		}
	})
	upstream = strings.Replace(upstream, borrowed.URL, "https://"+listener.Addr().String(), 1)
	c := connect(t, startWeir(t, "upstreams: {app: %s}\nroutes: {all: {match: /, upstream: app}}", upstream).addr)
	c.send("HEAD /a HTTP/1.1\r\nHost: h\r\n\r\n").expect("\r\n\r\n").send("GET /b HTTP/1.1\r\nHost: h\r\n\r\n").expect("\r\n\r\n")
	if body, _ := c.reader.ReadString('\n'); body != "honest\n" {
		t.Errorf("the body is %q", body)
	}
}

func TestAnOriginThatServesOneConnectionAtATimeIsNotLockedOut(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			reader := bufio.NewReader(conn)
			for _, err := http.ReadRequest(reader); err == nil; _, err = http.ReadRequest(reader) {
				fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nfine\n")
			}
			conn.Close()
		}
	}()
	c := connect(t, startWeir(t, proxyAll, "http://"+listener.Addr().String()).addr)
	c.send("GET / HTTP/1.1\r\nHost: h\r\n\r\n").expect("fine")
	time.Sleep(1100 * time.Millisecond) // until the connection is too old for a write
	c.send("POST / HTTP/1.1\r\nHost: h\r\n\r\n").expect("fine")
}
