package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirproxy/weir/internal/storetest"
)

func TestPackagedWeirCachesABackendAndQueuesAWrite(t *testing.T) {
	for _, program := range []string{"make", "dpkg-deb", "systemd-analyze"} {
		needProgram(t, program)
	}
	t.Parallel()
	dist, root := t.TempDir(), t.TempDir()
	outputOf(t, "..", "make", "dist", "DIST="+dist, "PLATFORMS=linux/"+runtime.GOARCH)
	outputOf(t, dist, "sha256sum", "--check", "--strict", "SHA256SUMS")
	outputOf(t, dist, "sh", "-c", `dpkg-deb -x weir_*.deb "$0" && tar -xf weir_*.tar.gz && cmp weir_*/weir "$0/usr/bin/weir"`, root)
	outputOf(t, "..", "diff", "--recursive", "docs", filepath.Join(root, "usr/share/doc/weir/docs"))

	binary := filepath.Join(root, "usr/bin/weir")
	version := strings.TrimPrefix(strings.Fields(outputOf(t, root, binary, "version"))[1], "v")
	packaged := outputOf(t, dist, "dpkg-deb", "--field", fmt.Sprintf("weir_%s_%s.deb", version, runtime.GOARCH), "Version")
	if want := strings.NewReplacer("-", "~", "devel", "0~devel").Replace(version); strings.TrimSpace(packaged) != want {
		t.Errorf("weir %s is in a package of version %s", version, packaged)
	}

	// The files are moved to where they have been unpacked, and the routes in the comment are put to use.
	var reads atomic.Int32
	var order atomic.Value
	backend := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			order.Store(string(body))
		} else {
			w.Header().Set("Cache-Control", "max-age=60")
			fmt.Fprint(w, "read ", reads.Add(1))
		}
	})
	api := "127.0.0.1:" + storetest.FreePort()
	moved := strings.NewReplacer("/usr/bin/weir", binary, "/etc/weir", root+"/etc/weir", "/var/lib/weir", root+"/var/lib/weir",
		"127.0.0.1:8080", "127.0.0.1:0", "127.0.0.1:8081", api, "http://localhost:3000", backend,
		"# upstreams", "upstreams", "# routes", "routes", "#   ", "  ")
	install := func(file, more string) string {
		text, err := os.ReadFile(filepath.Join(root, file))
		must(t, err)
		changed := moved.Replace(string(text)) + more
		must(t, os.WriteFile(filepath.Join(root, file), []byte(changed), 0o644))
		return changed
	}
	outputOf(t, root, binary, "check", "-c", "etc/weir/weir.yaml")
	install("etc/weir/weir.yaml", "  order: {match: POST /orders, queue: orders}\nqueues: {orders: {push: {upstream: app}}}\n")
	unit := install("lib/systemd/system/weir.service", "")
	if out := outputOf(t, root, "systemd-analyze", "verify", "--man=no", "lib/systemd/system/weir.service"); strings.Contains(out, "weir.service") {
		t.Errorf("systemd finds fault with the unit:\n%s", out)
	}
	outputOf(t, root, "systemd-analyze", "security", "--offline=true", "--threshold=20", "lib/systemd/system/weir.service")

	var log transcript
	start := strings.Fields(regexp.MustCompile(`ExecStart=(.*)`).FindStringSubmatch(unit)[1])
	service := exec.CommandContext(t.Context(), start[0], start[1:]...)
	service.Dir, service.Env, service.Stderr = filepath.Join(root, "etc/weir"), []string{}, &log
	must(t, service.Start())
	t.Cleanup(func() { _ = service.Wait() })
	if !eventually(func() bool { return readyLine.MatchString(log.String()) }) {
		t.Fatalf("it does not start:\n%s", &log)
	}
	url := "http://" + readyLine.FindStringSubmatch(log.String())[1]
	for range 2 {
		if _, _, text := fetchText(t, "GET", url+"/logo", ""); text != "read 1" {
			t.Errorf("got %q, want the backend's first reply", text)
		}
	}
	if status, _, _ := fetchText(t, "POST", url+"/orders", "a kettle"); status != 202 || !eventually(func() bool { return order.Load() == "a kettle" }) {
		t.Errorf("the order got %d, and the backend %v", status, order.Load())
	}
	if out := outputOf(t, dist, binary, "status", "-c", root+"/etc/weir/weir.yaml"); !strings.Contains(out, "orders") {
		t.Errorf("the status lacks the queue:\n%s", out)
	}
}
