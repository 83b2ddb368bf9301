package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
)

const uncached = "\nroutes: {all: {match: /, upstream: app, cache: false}}"

func answerTo(w *weir, method string) string {
	text, err := exchange(w.addr, method, "/", "", nil)
	return fmt.Sprint(text, err)
}

func TestKillingAServerUnderLoadFailsNoGet(t *testing.T) {
	var servers []*httptest.Server
	var served atomic.Int32
	for range 3 {
		s := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			time.Sleep(20 * time.Millisecond)
			served.Add(1)
		}))
		defer s.Close()
		servers = append(servers, s)
	}
	w := startWeir(t, "upstreams: {app: {servers: [%q, %q, %q]}}"+uncached, servers[0].URL, servers[1].URL, servers[2].URL)
	var clients sync.WaitGroup
	for range 60 {
		clients.Go(func() {
			for served.Load() < 900 {
				if got := answerTo(w, "GET"); !strings.HasPrefix(got, "200") {
					t.Error(got)
					return
				}
			}
		})
	}
	eventually(func() bool { return served.Load() > 300 })
	servers[1].Listener.Close()
	servers[1].CloseClientConnections()
	clients.Wait()
	if w.metric("weir_upstream_retries_total") == 0 {
		t.Error("no request met the dead server")
	}
}

func TestLongExchangesDoNotHoldThePool(t *testing.T) {
	for name, request := range map[string]string{
		"WebSockets":     upgrade,
		"event streams":  "GET /events HTTP/1.1\r\nHost: h\r\n\r\n",
		"slow downloads": "GET /large HTTP/1.1\r\nHost: h\r\n\r\n",
		"slow uploads":   "POST /upload HTTP/1.1\r\nHost: h\r\nContent-Length: 99\r\n\r\nx",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var arrived atomic.Int32
			backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch arrived.Add(1); r.URL.Path {
				case "/socket":
					echoTunnel(w, r)
				case "/events":
					w.Header().Set("Content-Type", "text/event-stream")
					flush(w, "")
					<-r.Context().Done()
				case "/large":
					w.Header().Set("Content-Type", "video/mp4")
					_, _ = io.Copy(w, noise(1<<40))
				default:
					_, _ = io.Copy(io.Discard, r.Body)
				}
			}))
			t.Cleanup(backend.Close)
			w := startWeir(t, "upstreams: {app: {servers: [%q], pool: {max: 1}}}"+uncached, backend.URL)
			for range 3 {
				connect(t, w.addr).send(request)
			}
			if !eventually(func() bool { return arrived.Load() == 3 }) || !strings.HasPrefix(answerTo(w, "GET"), "200") {
				t.Errorf("%d requests have arrived", arrived.Load())
			}
		})
	}
}

func TestABackendIsNotBlamedForGivingUpOnSlowClients(t *testing.T) {
	w := inFrontOf(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second))
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	var slow []*rawClient
	for i := range 8 {
		slow = append(slow, connect(t, w.addr).send(fmt.Sprintf("POST /%d HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\nx", i)))
	}
	for _, c := range slow {
		c.expect("500")
	}
	if got := answerTo(w, "GET"); !strings.HasPrefix(got, "200") {
		t.Error(got)
	}
}

func TestAQueuedRequestWhoseClientLeftIsNeverSent(t *testing.T) {
	t.Parallel()
	var arrived atomic.Int32
	release := make(chan struct{})
	backend := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrived.Add(1)
		<-release
	}))
	t.Cleanup(backend.Close)
	w := startWeir(t, "upstreams: {app: {servers: [%q], pool: {max: 1}}}"+uncached, backend.URL)
	const post = "POST / HTTP/1.1\r\nHost: h\r\n\r\n"
	first := connect(t, w.addr).send(post)
	eventually(func() bool { return arrived.Load() == 1 })
	leaver := connect(t, w.addr).send(post)
	eventually(func() bool { return w.metric("weir_upstream_pool_queued") == 1 })
	leaver.Close()
	close(release)
	if first.expect("200").send(post).expect("200"); arrived.Load() != 2 {
		t.Errorf("%d requests have arrived", arrived.Load())
	}
}

// nameServer starts a DNS server that gives every name the addresses in a string, or fails if it is empty.
func nameServer(t *testing.T, addresses *atomic.Value) (addr string, queries *atomic.Int32) {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	queries = new(atomic.Int32)
	server := &dns.Server{PacketConn: socket, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply, question, all := new(dns.Msg).SetReply(query), query.Question[0], strings.Fields(addresses.Load().(string))
		if reply.Authoritative = true; len(all) == 0 {
			reply.Rcode = dns.RcodeServerFailure
		}
		for _, address := range all {
			kind := dns.TypeToString[question.Qtype]
			if record, err := dns.NewRR(question.Name + " 0 " + kind + " " + address); err == nil && strings.Contains(address, ":") == (kind == "AAAA") {
				reply.Answer = append(reply.Answer, record)
			}
		}
		queries.Add(1)
		_ = w.WriteMsg(reply)
	})}
	go server.ActivateAndServe() //nolint:errcheck // it ends with the test
	t.Cleanup(func() { socket.Close() })
	return socket.LocalAddr().String(), queries
}

// onAddresses starts a backend on one port of each address, which says where it was reached.
func onAddresses(t *testing.T, addresses ...string) (port string) {
	port = "0"
	for _, address := range addresses {
		listener, err := net.Listen("tcp", net.JoinHostPort(address, port))
		if err != nil {
			t.Skip(err)
		}
		_, port, _ = net.SplitHostPort(listener.Addr().String())
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "at ", address) })}
		go server.Serve(listener) //nolint:errcheck // it ends with the test
		t.Cleanup(func() { server.Close() })
	}
	return port
}

const named = `upstreams: {app: {servers: ["http://app.test:%s"], dns: {every: 20ms, resolver: %q}}}` + uncached

func TestTrafficFollowsDNSThatFailsRecoversAndChanges(t *testing.T) {
	t.Parallel()
	var addresses atomic.Value
	addresses.Store("")
	resolver, queries := nameServer(t, &addresses)
	w := startWeir(t, named, onAddresses(t, "127.0.0.1", "127.0.0.2", "127.0.0.3"), resolver)
	sees := func(texts ...string) {
		t.Helper()
		for _, text := range texts {
			if !eventually(func() bool { return strings.Contains(answerTo(w, "GET"), text) }) {
				t.Fatalf("no %s; the log is\n%s", text, w.stderr())
			}
		}
	}
	change := func(to string) {
		addresses.Store(to)
		before := queries.Load()
		eventually(func() bool { return queries.Load() >= before+6 })
	}
	sees("dns_error")
	change("127.0.0.1 127.0.0.2")
	sees("at 127.0.0.1", "at 127.0.0.2")
	change("")
	_, err := w.call(http.MethodPost, "/v1/reload", "")
	must(t, err)
	sees("at 127.0.0.1", "at 127.0.0.2")
	change("127.0.0.3")
	for range 6 {
		if got := answerTo(w, "GET"); !strings.Contains(got, "at 127.0.0.3") {
			t.Fatal(got)
		}
	}
	if n := strings.Count(w.stderr(), "name does not resolve"); n != 2 {
		t.Errorf("two outages are logged %d times", n)
	}
}

func TestAnIPVersionThatTheBackendLacksGoesUnnoticed(t *testing.T) {
	t.Parallel()
	var addresses atomic.Value
	addresses.Store("::1 127.0.0.1")
	resolver, _ := nameServer(t, &addresses)
	port := onAddresses(t, "127.0.0.1")
	for _, config := range []string{named, strings.Replace(named, "app.test", "localhost", 1)} {
		w := startWeir(t, config, port, resolver)
		for range 20 {
			if got := answerTo(w, "POST"); !strings.HasPrefix(got, "200") {
				t.Fatal(got)
			}
		}
		if must(t, w.stop()); strings.Contains(w.stderr(), "WARN") {
			t.Error(w.stderr())
		}
	}
}
