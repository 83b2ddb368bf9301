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
	"testing"
)

// requirePeakUnder checks the most memory that the process has had resident, where that can be known.
func requirePeakUnder(t *testing.T, w *weir, limit int) {
	t.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.cmd.Process.Pid))
	m := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)
	if m == nil || raceDetector {
		return
	}
	peak, _ := strconv.Atoi(string(m[1]))
	if t.Logf("peak: %d MB", peak>>10); peak<<10 > limit {
		t.Errorf("that is more than %d MB", limit>>20)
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
