//go:build !race

package upstream

import (
	"net"
	"testing"

	"github.com/weirproxy/weir/internal/exchange"
)

// quiet starts a backend that allocates nothing for a request, and returns its URL.
func quiet(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		request, reply := make([]byte, 1024), []byte("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok")
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			for _, err := conn.Read(request); err == nil; _, err = conn.Read(request) {
				_, _ = conn.Write(reply)
			}
			conn.Close()
		}
	}()
	return "http://" + listener.Addr().String()
}

func TestPassingThroughAllocatesNothing(t *testing.T) {
	for _, balance := range []string{"least_conn", "round_robin", "ip_hash", byHeader} {
		r := newRig(t, "{servers: [%q, %q], balance: %s}", quiet(t), quiet(t), balance)
		req, resp := request("GET"), new(exchange.Response)
		req.IP, req.Affinity = "127.0.0.1", "key"
		if n := testing.AllocsPerRun(500, func() {
			if resp.Reset(); r.Serve(req, resp) != nil {
				t.Fatal("the request failed")
			}
		}); n > 0 {
			t.Errorf("%s: a request makes %v allocations", balance, n)
		}
	}
}
