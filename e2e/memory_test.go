package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// resident returns a figure of the process's memory in bytes, or 0 where that cannot be known.
func resident(w *weir, figure string) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.cmd.Process.Pid))
	m := regexp.MustCompile(figure + `:\s*(\d+) kB`).FindSubmatch(status)
	if m == nil || raceDetector {
		return 0
	}
	kb, _ := strconv.Atoi(string(m[1]))
	return kb << 10
}

// requirePeakUnder checks the most memory that the process has had resident, apart from its program.
func requirePeakUnder(t *testing.T, w *weir, limit int) {
	t.Helper()
	peak := resident(w, "VmHWM") - resident(w, "RssFile")
	if t.Logf("peak: %d MB", peak>>20); peak > limit {
		t.Errorf("that is more than %d MB", limit>>20)
	}
}

func TestIdleConnectionsAreSmall(t *testing.T)    { holdIdle(t, 15_000, 20<<10, askOnce) }
func TestTLSIdleConnectionsAreSmall(t *testing.T) { holdIdle(t, 3000, 24<<10, askOnce) }

func TestHTTP2IdleConnectionsAreSmall(t *testing.T) {
	holdIdle(t, 2000, 48<<10, func(t *testing.T, addr string) { connectHTTP2(t, addr).ask(1, "GET", "/").expect(1, "200") })
}

func askOnce(t *testing.T, addr string) {
	connect(t, addr).send("GET / HTTP/1.1\r\nHost: h\r\n\r\n").expect("200").expect("\r\n\r\n")
}

// holdIdle opens connections that each have one request sent to the origin, and checks what each costs.
func holdIdle(t *testing.T, count, limit int, open func(t *testing.T, addr string)) {
	backend := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer backend.Close()
	w := startWeir(t, proxyAll+"clients: {idle_timeout: 10m}", backend.URL)
	before := resident(w, "VmRSS")
	var files syscall.Rlimit
	if must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)); before == 0 || files.Cur < uint64(count)+500 {
		t.Skip("memory cannot be measured here, or too few files may be open")
	}
	for range count {
		open(t, w.addr)
	}
	each := (resident(w, "VmRSS") - before) / count
	if t.Logf("%.1f KB each", float64(each)/1024); each > limit || w.metric("weir_connections") != float64(count) {
		t.Errorf("that is more than %d KB, or only %v are open", limit>>10, w.metric("weir_connections"))
	}
}

func TestMemoryLevelsOffUnderEndlessURLs(t *testing.T) {
	t.Parallel()
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=600")
		w.Header().Set("Surrogate-Key", "a"+r.URL.Path+" b"+r.URL.Path)
		fmt.Fprint(w, strings.Repeat(r.URL.Path, 100))
	}))
	t.Cleanup(backend.Close)
	const memory = 32 << 20
	w := startWeir(t, proxyAll+"cache: {memory: %d}", backend.URL, memory)
	each := 20_000
	if raceDetector {
		each = 3000
	}
	var clients sync.WaitGroup
	for client := range 8 {
		clients.Go(func() {
			c := connect(t, w.addr)
			for i := range each {
				// Writes add purge records, which must be bounded too.
				method := []string{"GET", "GET", "GET", "DELETE"}[i%4]
				fmt.Fprintf(c, "%s /%d/%d HTTP/1.1\r\nHost: h\r\nAccept-Encoding: gzip\r\n\r\n", method, client, i+1e6)
				resp, err := http.ReadResponse(c.reader, nil)
				if err != nil {
					t.Error(err)
					return
				}
				_, _ = io.Copy(io.Discard, resp.Body)
				resp.Body.Close()
				_ = c.SetDeadline(deadline())
			}
		})
	}
	clients.Wait()
	if held := w.metric("weir_cache_bytes"); held > memory || held < memory/2 || w.metric("weir_cache_evictions_total") == 0 {
		t.Errorf("the cache holds %v bytes", held)
	}
	requirePeakUnder(t, w, memory+56<<20)
}

var raceDetector = func() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}()
