package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/storetest"
)

// sharedShop is a file with all that nodes share. It takes a backend, a list of ids, and more groups.
const sharedShop = `
upstreams: {app: {servers: [%q]}}
filters: {ids: {source: %q}}
routes:
  item: {match: "GET /item/{id}", upstream: app, exists: {filter: ids, key: "{id}"}, cache: {ttl: 1h, tags: ["id:{id}"]}}
  order: {match: POST /orders, queue: orders}
  signup: {match: POST /signups, publish: t}
queues: {orders: {}}
groups:
  g: {topics: [t]}
  fresh: {topics: [changed], purge: ["id:{body.id}"]}
  %s
`

// A catalogue is a backend whose items all have one version.
type catalogue struct {
	version   atomic.Int64
	url, list string
}

func startCatalogue(t *testing.T) *catalogue {
	c := new(catalogue)
	c.url = startServer(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "version ", c.version.Load()) })
	c.list = startServer(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "1\n2\n") })
	return c
}

func (c *catalogue) file(moreGroups string) string {
	return fmt.Sprintf(sharedShop, c.url, c.list, moreGroups)
}

// comesTo waits for a node's answer to a GET.
func (u *busUser) comesTo(path, want string) {
	u.t.Helper()
	var got string
	if !eventually(func() bool { got = u.fetch(http.MethodGet, path, ""); return strings.HasPrefix(got, want) }) {
		u.t.Fatalf("%s is %q, want %q", path, got, want)
	}
}

func (u *busUser) fetch(method, path, body string) (statusAndBody string) {
	req, _ := http.NewRequest(method, u.url(path), strings.NewReader(body))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.StatusCode, " ", string(text))
}

// insists publishes on t as a client does, who retries with a key.
func (u *busUser) insists(body string) {
	u.t.Helper()
	var reply string
	if !atLength(func() (ok bool) {
		var status int
		status, _, reply = u.try("POST /v1/topics/t", body, "Idempotency-Key", body)
		return status/100 == 2
	}) {
		u.t.Fatal(reply)
	}
}

// sharesAll checks what holds of any nodes that share a bus.
func sharesAll(f *fleet, c *catalogue) {
	t := f.t
	owner, other := f.run("%s", c.file(""))
	a, b := f.nodes[owner], f.nodes[other]

	b.publish("t", "1", "Idempotency-Key", "first")
	ask[any](a, http.StatusOK, "POST /v1/topics/t", "1", "Idempotency-Key", "first")
	if reply := b.fetch(http.MethodPost, "/signups", "2"); !strings.HasPrefix(reply, "201 ") {
		t.Error(reply)
	}
	large := `"` + strings.Repeat("x", 1<<20-2) + `"`
	b.publish("t", large)
	a.ack("g", b.gets("g", "1 2 "+large)...)
	b.settles("g", 0, 0)

	ask[any](b, http.StatusOK, "PUT /v1/groups/made", `{"topics": ["m"]}`)
	a.publish("m", "3")
	ask[any](a, http.StatusOK, "PUT /v1/groups/pushed", `{"topics": ["p"], "push": {"upstream": "app"}}`)
	f.configure(strings.ReplaceAll(c.file(""), "app", "renamed"), other)
	ask[any](b, http.StatusUnprocessableEntity, "POST /v1/reload", "")
	b.ack("made", a.gets("made", "3")...)

	accepted := b.fetch(http.MethodPost, "/orders", "{}")
	job := ask[client.JobAttempts](a, http.StatusOK, "POST /v1/queues/orders/pull", `{"wait": "10s"}`).Jobs[0]
	ask[any](b, http.StatusOK, "POST /v1/queues/orders/ack", fmt.Sprintf(`{"results": {%q: 7}}`, job.Receipt))
	if followed := b.fetch(http.MethodGet, "/_weir/jobs/"+job.ID, ""); !strings.Contains(accepted, job.ID) || !strings.Contains(followed, `"succeeded"`) {
		t.Error(accepted, followed)
	}

	everywhere := func(path, want string) {
		t.Helper()
		for _, node := range f.nodes {
			node.comesTo(path, want)
		}
	}
	everywhere("/item/1", "200 version 0")
	c.version.Add(1)
	ask[any](b, http.StatusOK, "POST /v1/purge", `{"tags": ["id:1"]}`)
	everywhere("/item/1", "200 version 1")
	c.version.Add(1)
	b.publish("changed", `{"id": 1}`)
	everywhere("/item/1", "200 version 2")

	everywhere("/item/77", "404 ")
	ask[any](b, http.StatusOK, "POST /v1/filters/ids", `{"add": ["77"]}`)
	everywhere("/item/77", "200 ")
	ask[any](b, http.StatusOK, "PUT /v1/switches/item", `{"mode": "off"}`)
	everywhere("/item/1", "503 ")
	ask[any](a, http.StatusOK, "PUT /v1/switches/item", `{"mode": "normal"}`)
	everywhere("/item/1", "200 ")

	if a.metric("weir_cluster_owner") != 1 || b.metric("weir_bus_published_total") != 0 || a.metric("weir_bus_published_total") != 5 {
		t.Error("the owner alone should count what is published")
	}
}

func TestAnyNodeOfAClusterTakesAnyCall(t *testing.T) {
	t.Parallel()
	cert := storetest.NewCertificate(t)
	sharesAll(newCluster(t, map[string]any{"tls": map[string]string{"ca": cert.CertFile, "cert": cert.CertFile, "key": cert.KeyFile}}), startCatalogue(t))
}

func TestANodeWithoutAQuorumServesReadsAndCatchesUp(t *testing.T) {
	t.Parallel()
	f, c := newCluster(t, nil), startCatalogue(t)
	f.run("%s", c.file(""))
	f.nodes[1].insists("1")
	ask[any](f.nodes[1], http.StatusOK, "PUT /v1/switches/signup", `{"mode": "off"}`)
	ask[any](f.nodes[1], http.StatusOK, "POST /v1/filters/ids", `{"add": ["77"]}`)
	f.nodes[0].comesTo("/item/77", "200 version 0")
	if !eventually(func() bool {
		return len(ask[client.Switches](f.nodes[0], http.StatusOK, "GET /v1/switches", "").Switches) == 1
	}) {
		t.Fatal("the switch has not arrived")
	}
	for _, node := range f.nodes {
		must(t, node.stop())
	}

	f.start(0)
	alone := f.nodes[0]
	ask[any](alone, http.StatusOK, "GET /readyz", "")
	alone.comesTo("/item/77", "200 version 0")
	alone.comesTo("/item/2", "200 version 0")
	if reply := alone.fetch(http.MethodPost, "/signups", "2"); !strings.Contains(reply, "switched off") {
		t.Error(reply)
	}
	if status, header, reply := alone.try("POST /v1/topics/t", "2"); status != http.StatusServiceUnavailable || header.Get("Retry-After") == "" {
		t.Error(status, reply)
	}
	c.version.Add(1)
	ask[any](alone, http.StatusServiceUnavailable, "POST /v1/purge", `{"tags": ["id:2"]}`)
	alone.comesTo("/item/2", "200 version 1")

	f.start(1)
	f.settled(0, 1)
	alone.insists("2")
	f.nodes[1].gets("g", "1 2")
	alone.comesTo("/item/78", "404 ")
}

func TestARollingRestartWithAChangedFileLosesNothing(t *testing.T) {
	t.Parallel()
	f, c := newCluster(t, nil), startCatalogue(t)
	_, first := f.run("%s", c.file(""))
	for turn := range 3 {
		i := (first + turn) % 3
		next := f.nodes[(i+1)%3]
		must(t, f.nodes[i].stop())
		next.insists(fmt.Sprint(2 * turn))
		f.configure(c.file("added: {topics: [t]}"), i)
		f.start(i)
		if !eventually(func() bool { status, _, _ := next.try("GET /v1/groups/added", ""); return status == http.StatusOK }) {
			t.Fatal("the new group should run as soon as one node has it")
		}
		f.settled(f.all()...)
		f.nodes[i].insists(fmt.Sprint(2*turn + 1))
	}
	f.nodes[0].gets("g", upTo(6))
	f.nodes[1].gets("added", "1 2 3 4 5")
}

func TestADeadNodeIsReplaced(t *testing.T) {
	for name, rename := range map[string]bool{"under its name": false, "under another": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newCluster(t, nil)
			dead, other := f.run(oneGroup, "")
			f.nodes[dead].insists("0")
			must(t, f.nodes[dead].kill())
			f.nodes[other].insists("1")

			must(t, os.RemoveAll(f.dirs[dead]+"/weir-data"))
			if rename {
				f.change("name", "new")
				f.configure(fmt.Sprintf(oneGroup, ""), dead)
			}
			f.start(dead)
			f.settled(f.all()...)
			if !atLength(func() bool { return f.nodes[dead].cluster().Replicated }) {
				t.Fatal("the new node has not got its copies")
			}

			must(t, f.nodes[other].kill()) // so that nothing is stored without the new one
			f.nodes[dead].insists("2")
			f.settled(dead, 3-dead-other)
			f.nodes[dead].gets("g", upTo(3))
		})
	}
}

func TestAChangeOfEngineStrandsNothing(t *testing.T) {
	t.Parallel()
	file, f := fmt.Sprintf(oneGroup, ""), newCluster(t, nil)
	alone := func() { must(t, os.WriteFile(filepath.Join(f.dirs[0], "weir.yaml"), []byte(file), 0o600)) }
	refused := func(why string) {
		t.Helper()
		if w, err := launch(f.dirs[0], nil, anyPorts...); err == nil {
			t.Fatal("weir has started", w.stop())
		} else if !strings.Contains(err.Error(), why) || !strings.Contains(err.Error(), "weir backup") {
			t.Fatal(err)
		}
	}
	alone()
	f.start(0)
	f.nodes[0].fill("t", 3)
	must(t, f.nodes[0].kill())
	f.configure(file, 0)
	refused("messages in backlogs: 3")

	alone()
	f.start(0)
	saved, err := f.nodes[0].call(http.MethodGet, "/v1/backup", "")
	must(t, errors.Join(err, f.nodes[0].stop(), os.RemoveAll(filepath.Join(f.dirs[0], "weir-data"))))
	owner, other := f.run("%s", file)
	ask[any](f.nodes[other], http.StatusOK, "POST /v1/restore", saved)
	f.nodes[owner].gets("g", upTo(3))

	must(t, f.nodes[0].stop())
	alone()
	refused("last ran with bus.cluster")
}

func TestANodeThatDoesNotFitSaysWhy(t *testing.T) {
	cert := storetest.NewCertificate(t)
	for key, value := range map[string]any{
		"secret": "another", "name": "n0", "tls": map[string]string{"ca": cert.CertFile, "cert": cert.CertFile, "key": cert.KeyFile},
	} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			f := newCluster(t, nil)
			f.configure("", 0)
			f.change(key, value)
			f.configure("", 1)
			f.start(0, 1)
			var why string
			if !eventually(func() bool { why = f.nodes[1].cluster().Error; return strings.Contains(why, "bus.cluster."+key) }) {
				t.Error(why)
			}
		})
	}
}
