package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
)

// A faultRig runs one weir after another on the same data folder. Its calls go to the one that is ready.
type faultRig struct {
	t         *testing.T
	dir, data string
	wrapper   []string // a command that runs weir
	http      *http.Client
	last      *weir
	ready     atomic.Pointer[weir]
}

const faultToken = "a-token-for-the-fault-tests"

func newFaultRig(t *testing.T, data, config string) *faultRig {
	r := &faultRig{t: t, dir: t.TempDir(), data: data, http: &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 32}}}
	config = fmt.Sprintf("data: %q\napi: {token: %s}\n%s", data, faultToken, config)
	must(t, os.WriteFile(filepath.Join(r.dir, "weir.yaml"), []byte(config), 0o600))
	t.Cleanup(func() {
		r.http.CloseIdleConnections()
		if r.last == nil {
			return
		}
		if err := r.last.stop(); err != nil {
			t.Error(err)
		} else if log := r.last.stderr(); t.Failed() {
			t.Logf("the end of the last log:\n%s", log[max(0, len(log)-4000):])
		}
	})
	return r
}

// spawn starts weir, and returns a channel that is closed when it is ready.
func (r *faultRig) spawn() <-chan struct{} {
	r.t.Helper()
	args := slices.Concat(r.wrapper, []string{"weir", "run"}, anyPorts)
	w, ready := &weir{cmd: exec.Command(args[0], args[1:]...), token: faultToken, exited: make(chan struct{})}, make(chan struct{})
	w.cmd.Dir, w.cmd.Env = r.dir, []string{"GORACE=atexit_sleep_ms=0", "PATH=" + os.Getenv("PATH")}
	stderr, err := w.cmd.StderrPipe()
	must(r.t, err)
	must(r.t, w.cmd.Start())
	r.last = w
	go func() {
		defer close(w.exited)
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			w.mu.Lock()
			fmt.Fprintln(&w.log, lines.Text())
			w.mu.Unlock()
			if m := readyLine.FindStringSubmatch(lines.Text()); m != nil {
				w.addr, w.api = m[1], m[2]
				close(ready)
			}
		}
		_ = w.cmd.Wait()
	}()
	return ready
}

// start returns how long weir has taken to get ready.
func (r *faultRig) start() time.Duration {
	r.t.Helper()
	began := time.Now()
	select {
	case <-r.spawn():
		r.ready.Store(r.last)
	case <-r.last.exited:
		r.t.Fatal("weir exited as it started")
	case <-time.After(patience):
		r.t.Fatal("weir did not get ready")
	}
	return time.Since(began)
}

// kill sends SIGKILL, and returns what weir has logged.
func (r *faultRig) kill() string {
	r.t.Helper()
	r.ready.Store(nil)
	must(r.t, r.last.kill())
	must(r.t, r.last.stop())
	if r.last.cmd.ProcessState.Exited() {
		r.t.Fatal("weir had exited by itself")
	}
	return r.last.stderr()
}

var errFaultDown = errors.New("weir is not running")

// A faultReply is an answer of any status. Its err says that none came.
type faultReply struct {
	status int
	header http.Header
	body   []byte
	took   time.Duration
	err    error
}

func (a faultReply) ok() bool { return a.err == nil && a.status/100 == 2 }

func (a faultReply) into(value any) bool { return a.ok() && json.Unmarshal(a.body, value) == nil }

func (a faultReply) String() string {
	return fmt.Sprintf("%d %.300s (error: %v)", a.status, a.body, a.err)
}

// ask calls the API, or the gateway for a path outside /v1. Headers are names and values in turn.
func (r *faultRig) ask(method, path string, body any, headers ...string) (a faultReply) {
	w := r.ready.Load()
	if w == nil {
		return faultReply{err: errFaultDown}
	}
	url := w.url(path)
	if strings.HasPrefix(path, "/v1/") {
		url, headers = "http://"+w.api+path, append(headers, "Authorization", "Bearer "+w.token)
	}
	content, isRaw := body.([]byte)
	if body != nil && !isRaw {
		content, _ = json.Marshal(body)
	}
	req, _ := http.NewRequest(method, url, bytes.NewReader(content))
	for pair := range slices.Chunk(headers, 2) {
		if pair[1] != "" {
			req.Header.Set(pair[0], pair[1])
		}
	}
	began := time.Now()
	resp, err := r.http.Do(req)
	if a.err = err; err == nil {
		defer resp.Body.Close()
		a.status, a.header = resp.StatusCode, resp.Header
		a.body, a.err = io.ReadAll(resp.Body)
	}
	a.took = time.Since(began)
	return a
}

func (r *faultRig) post(path string, body any, headers ...string) faultReply {
	return r.ask(http.MethodPost, path, body, headers...)
}

type faultDelivery struct {
	client.Message
	Receipt string
}

func (r *faultRig) pull(group string, limit int) ([]faultDelivery, faultReply) {
	var pulled struct{ Messages []faultDelivery }
	reply := r.post("/v1/groups/"+group+"/pull", client.Pull{Max: limit, Wait: "200ms"})
	reply.into(&pulled)
	return pulled.Messages, reply
}

func (r *faultRig) bus() client.BusStatus {
	r.t.Helper()
	var status client.Status
	if reply := r.ask(http.MethodGet, "/v1/status", nil); !reply.into(&status) {
		r.t.Fatalf("status: %v", reply)
	}
	return status.Bus
}

// await waits for a state, for longer than the store takes to give back room.
func (r *faultRig) await(what string, holds func() bool) {
	r.t.Helper()
	for end := time.Now().Add(3 * patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			status, _ := json.Marshal(r.bus())
			r.t.Fatalf("waited in vain until %s\nstatus: %s\nfiles: %v", what, status, r.files())
		}
	}
}

// files returns the size of each file in the data folder that is more than a few pages.
func (r *faultRig) files() map[string]int64 {
	sizes := map[string]int64{}
	_ = filepath.WalkDir(r.data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // files come and go
		}
		if info, err := entry.Info(); err == nil && info.Size() > 16<<10 {
			sizes[strings.TrimPrefix(path, r.data)] = info.Size()
		}
		return nil
	})
	return sizes
}

// used returns the size of the data folder, apart from its ballast.
func (r *faultRig) used() (total int64) {
	for name, size := range r.files() {
		if name != "/ballast" {
			total += size
		}
	}
	return total
}
