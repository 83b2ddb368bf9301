package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weirproxy/weir/internal/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"weir": func() { os.Exit(cli.Main(os.Args)) }})
}

const patience = 20 * time.Second

func deadline() time.Time { return time.Now().Add(patience) }

// A weir is a running process.
type weir struct {
	cmd       *exec.Cmd
	addr, api string
	token     string
	exited    chan struct{}
	killed    bool
	behind    []*weir // the nodes that it stands for

	mu  sync.Mutex
	log strings.Builder
}

var readyLine = regexp.MustCompile(`weir is ready" listen="?([^ ,"]+)\S* api=(\S+)`)

func launch(dir string, env []string, args ...string) (*weir, error) {
	w := &weir{cmd: exec.Command("weir", append([]string{"run"}, args...)...), exited: make(chan struct{})}
	w.cmd.Dir, w.cmd.Env = dir, append([]string{"GORACE=atexit_sleep_ms=0"}, env...)
	stderr, err := w.cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := w.cmd.Start(); err != nil {
		return nil, err
	}
	ready := make(chan []string, 1)
	go func() {
		defer close(w.exited)
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			w.mu.Lock()
			fmt.Fprintln(&w.log, lines.Text())
			w.mu.Unlock()
			if m := readyLine.FindStringSubmatch(lines.Text()); m != nil {
				ready <- m
			}
		}
		_ = w.cmd.Wait()
	}()
	select {
	case m := <-ready:
		w.addr, w.api = m[1], m[2]
		token, _ := os.ReadFile(filepath.Join(dir, "weir-data", "token"))
		w.token = strings.TrimSpace(string(token))
		return w, nil
	case <-w.exited:
		return nil, fmt.Errorf("weir exited:\n%s", w.stderr())
	}
}

var anyPorts = []string{"--listen", "127.0.0.1:0", "--api", "127.0.0.1:0"}

// anyTLSPorts needs shopPair saved as "shop".
var anyTLSPorts = []string{"--listen", "https://127.0.0.1:0", "--api", "127.0.0.1:0", "--tls-cert", "shop.pem", "--tls-key", "shop.key"}

// overTLS reports whether startWeir gives this test an https address.
func overTLS(t *testing.T) bool { return matches(`^Test(TLS|HTTP2)`, t.Name()) }

// startWeir runs weir with a configuration until the test ends.
func startWeir(t *testing.T, config string, args ...any) *weir {
	t.Helper()
	dir, ports := t.TempDir(), anyPorts
	if overTLS(t) {
		must(t, shopPair.save(filepath.Join(dir, "shop")))
		ports = anyTLSPorts
	}
	must(t, os.WriteFile(filepath.Join(dir, "weir.yaml"), fmt.Appendf(nil, config, args...), 0o600))
	return startIn(t, dir, ports...)
}

// startIn runs weir in a folder until the test ends.
func startIn(t *testing.T, dir string, args ...string) *weir {
	t.Helper()
	w, err := launch(dir, nil, args...)
	must(t, err)
	t.Cleanup(func() {
		if err := w.stop(); err != nil {
			t.Error(err)
		}
	})
	return w
}

const proxyAll = "upstreams: {app: {servers: [%q]}}\nroutes: {all: {match: /, upstream: app}}\n"

func (w *weir) stderr() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.String()
}

// stop drains the process, and fails if it raced, panicked or did not end well.
func (w *weir) stop() error {
	for _, other := range w.behind {
		_ = other.stop() // it is asked again when the test ends
	}
	_ = w.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-w.exited:
	case <-time.After(patience):
		_ = w.cmd.Process.Signal(syscall.SIGQUIT)
		<-w.exited
	}
	if log := w.stderr(); !w.cmd.ProcessState.Success() && !w.killed || strings.Contains(log, "DATA RACE") || strings.Contains(log, "msg=panic") {
		return fmt.Errorf("weir ended badly (%v):\n%s", w.cmd.ProcessState, log)
	}
	return nil
}

// kill ends the process as a crash would.
func (w *weir) kill() error {
	for _, other := range w.behind {
		_ = other.kill() // as this one's does
	}
	err := w.cmd.Process.Kill()
	<-w.exited
	w.killed = true
	return err
}

func (w *weir) url(path string) string {
	if strings.HasPrefix(w.addr, "https://") {
		return w.addr + path
	}
	return "http://" + w.addr + path
}

// call makes an API call and returns the reply's body.
func (w *weir) call(method, path, body string) (string, error) {
	req, err := http.NewRequest(method, "http://"+w.api+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header.Set("Authorization", "Bearer "+w.token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", resp.Status, reply)
	}
	return string(reply), err
}

// metric returns the sum of the series whose line starts with prefix.
func (w *weir) metric(prefix string) (sum float64) {
	for _, other := range w.behind {
		sum += other.metric(prefix)
	}
	page, _ := w.call(http.MethodGet, "/metrics", "")
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, prefix) {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
			sum += value
		}
	}
	return sum
}

// eventually polls for a state that nothing signals.
func eventually(holds func() bool) bool {
	for end := deadline(); time.Now().Before(end); time.Sleep(5 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
