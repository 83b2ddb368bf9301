package e2e

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/weirproxy/weir/internal/natstest"
	"github.com/weirproxy/weir/internal/storetest"
)

func TestAnyNodeOnAnExternalNATSTakesAnyCall(t *testing.T) {
	t.Parallel()
	cert, seedFile := storetest.NewCertificate(t), filepath.Join(t.TempDir(), "user.nk")
	user, err := nkeys.CreateUser()
	must(t, err)
	seed, _ := user.Seed()
	public, _ := user.PublicKey()
	must(t, os.WriteFile(seedFile, append(seed, "\r\n"...), 0o600))
	nats := natstest.Start(t, func(o *server.Options) {
		o.Nkeys = []*server.NkeyUser{{Nkey: public}}
		o.TLSConfig, err = server.GenTLSConfig(&server.TLSConfigOpts{CertFile: cert.CertFile, KeyFile: cert.KeyFile, CaFile: cert.CertFile, Verify: true})
		must(t, err)
	})
	sharesAll(onNATS(t, 2, map[string]any{
		"url": "tls://" + nats.Addr, "credentials": seedFile, "require_fsync": false, // which a folder in memory would fail
		"tls": map[string]string{"ca": cert.CertFile, "cert": cert.CertFile, "key": cert.KeyFile},
	}), startCatalogue(t))
}

func TestAnExternalNATSThatWillNotDoIsRefused(t *testing.T) {
	for want, change := range map[string]func(*server.Options){
		"sync_interval: always":    func(o *server.Options) { o.SyncAlways = false },
		"JetStream is not enabled": func(o *server.Options) { o.JetStream = false },
		"max_payload":              func(o *server.Options) { o.MaxPayload = 64 << 10 },
		"ermissions": func(o *server.Options) {
			o.Users = []*server.User{{Username: "weir", Password: "sesame", Permissions: &server.Permissions{Publish: &server.SubjectPermission{Deny: []string{"weir.>"}}}}}
		},
		"uthorization": func(o *server.Options) { o.Username, o.Password = "weir", "another" },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			f := onNATS(t, 1, "nats://weir:sesame@"+natstest.Start(t, change).Addr)
			f.configure("", 0)
			w, err := launch(f.dirs[0], nil, anyPorts...)
			if err == nil {
				t.Fatal("weir has started", w.stop())
			}
			if !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
				t.Error(err)
			}
		})
	}
}

func TestNodesOnAnExternalNATSKeepNothingAndOutliveIt(t *testing.T) {
	t.Parallel()
	nats, c := natstest.Start(t, func(o *server.Options) { o.SyncAlways = false }), startCatalogue(t)
	keys := map[string]any{"url": nats.URL(), "require_fsync": false}
	f := onNATS(t, 2, keys)
	f.configure(c.file(""), 0, 1)
	f.start(0)
	f.nodes[0].insists("0")
	must(t, f.nodes[0].kill())

	nats.Stop()
	f.start(1)
	u := f.nodes[1]
	u.comesTo("/item/1", "200 version 0")
	ask[any](u, http.StatusServiceUnavailable, "POST /v1/topics/t", "1")
	nats.Restart()
	u.insists("1")
	held := u.gets("g", "0 1")

	nats.Restart()
	u.insists("2")
	u.ack("g", held...) // the owner has kept its leases
	u.gets("g", "2")

	keys["namespace"] = "staging"
	apart := onNATS(t, 1, keys)
	apart.run(oneGroup, "")
	apart.nodes[0].getsNothing("g")

	f.configure(c.file(""), 1)
	if _, err := u.call(http.MethodPost, "/v1/reload", ""); !strings.Contains(fmt.Sprint(err), "bus.nats: changing it needs a restart") {
		t.Error(err)
	}
}

func TestAForwardedPullWhoseReplyCannotBeSentSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	f := onNATS(t, 2, map[string]any{"url": natstest.Start(t).URL(), "require_fsync": false})
	_, other := f.run(oneGroup, "")
	u := f.nodes[other]
	for range 4 {
		u.publish("t", strings.Repeat("\x01", 1<<20)) // which in base64 is more than the sockets hold
	}
	conn, err := net.Dial("tcp", u.api)
	must(t, err)
	must(t, conn.(*net.TCPConn).SetReadBuffer(1024))
	fmt.Fprintf(conn, "POST /v1/groups/g/pull HTTP/1.1\r\nHost: weir\r\nAuthorization: Bearer %s\r\nContent-Length: 10\r\n\r\n{\"max\": 4}", u.token)
	_, err = conn.Read(make([]byte, 10))
	must(t, errors.Join(err, conn.Close()))
	if again := u.pull("g", 4, "15s"); len(again) != 4 || again[0].Attempt != 1 {
		t.Errorf("%d messages have come back", len(again))
	}
}

func TestAReloadThatRemovesAGroupKeepsTheOwner(t *testing.T) {
	t.Parallel()
	f := onNATS(t, 2, map[string]any{"url": natstest.Start(t).URL(), "require_fsync": false})
	owner, other := f.run("groups: {g: {topics: [t]}, gone: {topics: [t]}}")
	f.nodes[other].publish("t", "1")
	held := f.nodes[other].gets("g", "1")
	f.configure(fmt.Sprintf(oneGroup, ""), owner)
	ask[any](f.nodes[owner], http.StatusOK, "POST /v1/reload", "")
	f.nodes[other].pull("g", 1, "1500ms") // which is time enough to hand over
	f.nodes[other].ack("g", held...)
}
