package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirproxy/weir/client"
)

// A busUser publishes and consumes through a weir's API, and fails its test on whatever it does not expect.
type busUser struct {
	*weir
	t     *testing.T
	fleet *fleet // with -forwarded
}

func startBus(t *testing.T, config string, args ...any) *busUser {
	t.Helper()
	t.Parallel()
	if *forwarded == "" {
		return &busUser{weir: startWeir(t, config, args...), t: t}
	}
	f := forwardingFleet(t)
	f.configure(fmt.Sprintf(config, args...), f.all()...)
	return &busUser{f.front(), t, f}
}

// restart ends weir with end, and starts it again with this configuration, or else the same.
func (u *busUser) restart(end func(*weir) error, config ...string) {
	u.t.Helper()
	must(u.t, end(u.weir))
	if f := u.fleet; f != nil {
		for _, text := range config {
			f.configure(text, f.all()...)
		}
		u.weir = f.front()
		return
	}
	for _, text := range config {
		must(u.t, os.WriteFile(filepath.Join(u.cmd.Dir, "weir.yaml"), []byte(text), 0o600))
	}
	u.weir = startIn(u.t, u.cmd.Dir, anyPorts...)
}

// try makes a call, such as "POST /v1/messages", with fields as pairs of a name and a value.
func (u *busUser) try(call, body string, fields ...string) (status int, header http.Header, reply string) {
	method, path, _ := strings.Cut(call, " ")
	req, _ := http.NewRequest(method, "http://"+u.api+path, strings.NewReader(body))
	req.Header.Set("Authorization", "Bearer "+u.token)
	for i := 0; i < len(fields); i += 2 {
		req.Header.Set(fields[i], fields[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, nil, err.Error()
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, resp.Header, string(text)
}

func ask[Reply any](u *busUser, status int, call, body string, fields ...string) (reply Reply) {
	u.t.Helper()
	got, _, text := u.try(call, body, fields...)
	if err := json.Unmarshal([]byte(text), &reply); got != status || err != nil {
		u.t.Fatalf("%s: got %d, want %d: %.500s", call, got, status, text)
	}
	return reply
}

func (u *busUser) publish(topic, body string, fields ...string) (id string) {
	u.t.Helper()
	return ask[client.Published](u, http.StatusCreated, "POST /v1/topics/"+topic, body, fields...).ID
}

// numbered returns a batch of the messages from first up to end, whose members are format with the number in it.
func numbered(first, end int, format string) string {
	var messages []string
	for i := first; i < end; i++ {
		messages = append(messages, "{"+strings.ReplaceAll(format, "#", fmt.Sprint(i))+"}")
	}
	return `{"messages": [` + strings.Join(messages, ",") + "]}"
}

// fill publishes n messages, whose bodies are their numbers.
func (u *busUser) fill(topic string, n int) {
	u.t.Helper()
	for i := 0; i < n; i += client.MaxBatch {
		batch := numbered(i, min(n, i+client.MaxBatch), `"topic": "`+topic+`", "body": #`)
		for _, r := range ask[client.BatchResults](u, http.StatusOK, "POST /v1/messages", batch).Results {
			if r.Error != "" {
				u.t.Fatal(r.Error)
			}
		}
	}
}

type pulled struct {
	client.Message
	Attempt int
	Receipt string
}

func (u *busUser) pull(group string, limit int, wait string) []pulled {
	u.t.Helper()
	return ask[struct{ Messages []pulled }](u, http.StatusOK, "POST /v1/groups/"+group+"/pull", fmt.Sprintf(`{"max": %d, "wait": %q}`, limit, wait)).Messages
}

// gets pulls until it has as many messages as want has bodies, between spaces, and requires those.
func (u *busUser) gets(group, want string) (messages []pulled) {
	u.t.Helper()
	var bodies []string
	for n, end := len(strings.Fields(want)), deadline(); len(messages) < n && time.Now().Before(end); {
		for _, m := range u.pull(group, min(n-len(messages), client.MaxBatch), "1s") {
			messages, bodies = append(messages, m), append(bodies, string(m.Body))
		}
	}
	if got := strings.Join(bodies, " "); got != want {
		u.t.Fatalf("group %s gave %.300q, want %.300q", group, got, want)
	}
	return messages
}

func (u *busUser) getsNothing(group string) {
	u.t.Helper()
	if got := u.pull(group, 10, "100ms"); len(got) > 0 {
		u.t.Fatalf("group %s gave %s", group, got[0].Body)
	}
}

// receipts returns a body with the messages' receipts, and more members.
func receipts(more string, messages ...pulled) string {
	list := []string{}
	for _, m := range messages {
		list = append(list, m.Receipt)
	}
	text, _ := json.Marshal(list)
	return "{" + more + `"receipts": ` + string(text) + "}"
}

func (u *busUser) ack(group string, messages ...pulled) {
	u.t.Helper()
	ask[any](u, http.StatusOK, "POST /v1/groups/"+group+"/ack", receipts("", messages...))
}

func (u *busUser) nack(group, more string, messages ...pulled) {
	u.t.Helper()
	ask[any](u, http.StatusOK, "POST /v1/groups/"+group+"/nack", receipts(more, messages...))
}

func (u *busUser) group(name string) client.Group {
	u.t.Helper()
	return ask[client.Group](u, http.StatusOK, "GET /v1/groups/"+name, "")
}

// settles waits for a group's counts.
func (u *busUser) settles(name string, backlog, dead int) {
	u.t.Helper()
	var g client.Group
	if !eventually(func() bool { g = u.group(name); return g.Backlog == backlog && g.Dead == dead }) {
		u.t.Fatalf("group %s has a backlog of %d and %d dead, want %d and %d", name, g.Backlog, g.Dead, backlog, dead)
	}
}

func (u *busUser) dead(group string) []client.DeadLetter {
	u.t.Helper()
	return ask[client.DeadLetters](u, http.StatusOK, "GET /v1/groups/"+group+"/dead", "").Messages
}

func upTo(n int) string {
	numbers := make([]string, n)
	for i := range numbers {
		numbers[i] = fmt.Sprint(i)
	}
	return strings.Join(numbers, " ")
}

// A hook is a backend that messages are pushed to.
type hook struct {
	url string

	mu     sync.Mutex
	pushes []hooked
}

type hooked struct {
	at           time.Time
	target, body string
	header       http.Header
}

// startHook answers each push with the status that answer returns, or with zero 200.
func startHook(t *testing.T, answer func(hooked, http.Header) int) *hook {
	h := new(hook)
	h.url = startServer(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		push := hooked{time.Now(), r.RequestURI, string(body), r.Header}
		h.mu.Lock()
		h.pushes = append(h.pushes, push)
		h.mu.Unlock()
		w.WriteHeader(cmp.Or(answer(push, w.Header()), http.StatusOK))
	})
	return h
}

func startServer(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func (h *hook) got() []hooked {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.pushes
}
