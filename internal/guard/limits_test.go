package guard

import (
	"io"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

func guardWith(t *testing.T, limits string) *Guard {
	t.Helper()
	cfg, err := config.Parse("test", []byte("upstreams: {a: {servers: [unix:/a]}}\nroutes: {a: {match: /, upstream: a, limits: "+limits+"}}"))
	if err != nil {
		t.Fatal(err)
	}
	return New(cfg, "a", cfg.Routes["a"].Match[0], new(Keep), nil)
}

// fetch takes a response of some size through the guard, and returns how long that took, or -1 if refused.
func fetch(g *Guard, ip string, size int) time.Duration {
	req := &exchange.Request{Method: "GET", Addr: netip.MustParseAddr(ip), IP: ip, Start: time.Now()}
	var pass Pass
	if g.Admit(req, &pass) != nil {
		return -1
	}
	resp := &exchange.Response{Body: exchange.Whole(make([]byte, size))}
	pass.Escort(req, resp)
	defer resp.Body.Discard()
	if n, _ := io.Copy(io.Discard, resp.Body.AsStream()); n != int64(size) {
		return -1
	}
	return time.Since(req.Start).Round(time.Millisecond)
}

func together(n int, do func() time.Duration) []time.Duration {
	took := make([]time.Duration, n)
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { took[i] = do() })
	}
	running.Wait()
	slices.Sort(took)
	return took
}

const ms = time.Millisecond

func TestADelaySpacesRequestsEvenly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := guardWith(t, "{rate: 10/s, delay: 300ms}")
		got := together(6, func() time.Duration { return fetch(g, "10.0.0.1", 0) })
		if want := []time.Duration{-1, -1, 0, 100 * ms, 200 * ms, 300 * ms}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestAnIPv6ClientIsItsNetwork(t *testing.T) {
	g := guardWith(t, `{key: "{ip}", rate: 1/h}`)
	for _, step := range []struct {
		ip      string
		refused bool
	}{{"2001:db8:0:1::1", false}, {"2001:db8:0:1:ffff::2", true}, {"2001:db8:0:2::1", false}, {"10.0.0.1", false}, {"10.0.0.2", false}} {
		if refused := fetch(g, step.ip, 0) < 0; refused != step.refused {
			t.Errorf("%s: refused is %t", step.ip, refused)
		}
	}
}

func TestAKeysResponsesShareItsBandwidth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := guardWith(t, `{key: "{ip}", bandwidth: 100KB/s}`)
		for _, c := range []struct {
			ip            string
			clients, size int
			want          time.Duration
		}{{"10.0.0.1", 1, 100 << 10, 0}, {"10.0.0.2", 4, 100 << 10, 3000 * ms}, {"10.0.0.3", 200, 1 << 10, 1000 * ms}} {
			if got := together(c.clients, func() time.Duration { return fetch(g, c.ip, c.size) }); got[0] < 0 || slices.Max(got) != c.want {
				t.Errorf("%v: took %v", c, got)
			}
		}
	})
}

func TestASlowResponseStaysUnderWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := guardWith(t, "[{concurrent: 2}, {bandwidth: 1MB/s, burst: 1KB}]")
		for range 2 {
			if got := together(3, func() time.Duration { return fetch(g, "10.0.0.1", 1<<20) }); got[0] != -1 || got[1] < time.Second {
				t.Errorf("took %v", got)
			}
		}
	})
}
