package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/letsencrypt/pebble/v2/ca"
	"github.com/letsencrypt/pebble/v2/db"
	"github.com/letsencrypt/pebble/v2/va"
	"github.com/letsencrypt/pebble/v2/wfe"
	"github.com/miekg/dns"
)

// A pebble is Let's Encrypt's test CA. It answers 404 until it is opened.
type pebble struct {
	t       *testing.T
	server  *httptest.Server
	handler atomic.Pointer[http.Handler]
	roots   *x509.CertPool
}

// newPebble returns a CA, and the item of tls that orders shop.test and www.shop.test from it.
func newPebble(s site) (*pebble, string) {
	p := &pebble{t: s.t, roots: x509.NewCertPool()}
	p.shut()
	var alone sync.Mutex // Pebble has a data race between requests for one account
	p.server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		alone.Lock()
		defer alone.Unlock()
		(*p.handler.Load()).ServeHTTP(w, r)
	}))
	s.t.Cleanup(p.server.Close)
	s.write("ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw}))
	return p, fmt.Sprintf("{acme: {domains: [shop.test, www.shop.test], email: ops@shop.test, directory: %q, ca: ca.pem}}", p.server.URL+wfe.DirectoryPath)
}

func (p *pebble) shut() { p.handler.Store(new(http.NotFoundHandler())) }

// open lets the CA issue certificates that last this many seconds. It sends both kinds of challenge to
// addr, so only the kind that addr speaks can succeed.
func (p *pebble) open(addr string, seconds uint64) {
	must(p.t, os.Setenv("PEBBLE_VA_NOSLEEP", "1"))
	bound, err := net.ResolveTCPAddr("tcp", strings.TrimPrefix(addr, "https://"))
	must(p.t, err)
	quiet, store := log.New(io.Discard, "", 0), db.NewMemoryStore()
	issuer := ca.New(quiet, store, "", "ecdsa", 0, 1, map[string]ca.Profile{"default": {ValidityPeriod: seconds}})
	validator := va.New(quiet, bound.Port, bound.Port, true, loopbackDNS(p.t), store)
	front := wfe.New(quiet, store, validator, issuer, []string{"pebble.test"}, true, false, 1, 1)
	p.roots.AddCert(issuer.GetRootCert(0).Cert)
	p.handler.Store(new(front.Handler()))
}

// loopbackDNS starts a server for which every name is 127.0.0.1.
func loopbackDNS(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go dns.ActivateAndServe(listener, nil, dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) { //nolint:errcheck // it ends with the test
		reply := new(dns.Msg).SetReply(query)
		if q := query.Question[0]; q.Qtype == dns.TypeA {
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: q.Qtype, Class: q.Qclass}, A: net.IPv4(127, 0, 0, 1)}}
		}
		_ = w.WriteMsg(reply)
	}))
	return listener.Addr().String()
}

// awaitNew returns the serial number of a sound certificate for shop.test, once it is not old.
func (p *pebble) awaitNew(w *weir, old string) (serial string) {
	p.t.Helper()
	if !eventually(func() bool {
		state, err := shake(w.addr, &tls.Config{ServerName: "shop.test", RootCAs: p.roots})
		if err == nil {
			serial = state.PeerCertificates[0].SerialNumber.String()
		}
		return err == nil && serial != old
	}) {
		p.t.Fatalf("there is no new certificate, and the log is\n%s", w.stderr())
	}
	return serial
}

func TestACMEOutlastsAnOutageAndARestart(t *testing.T) {
	s := newSite(t)
	authority, item := newPebble(s)
	must(t, newPair("other", "other.test").save(s.path("other")))
	config := onTLS + "tls: [{cert: other.pem, key: other.key}, " + item + "]"
	w := s.start(config)
	if !eventually(func() bool { return strings.Contains(w.stderr(), "cannot obtain a certificate") }) || shown(w.addr, new(tls.Config)) != "other" {
		t.Fatalf("the outage is not logged, or has stopped the other site:\n%s", w.stderr())
	}
	authority.open(w.addr, 3600)
	serial := authority.awaitNew(w, "")
	if !eventually(func() bool { return strings.Count(w.stderr(), "serving a new certificate") == 2 }) {
		t.Errorf("a domain has no certificate:\n%s", w.stderr())
	}
	if got := shown(w.addr, &tls.Config{ServerName: "unlisted.test"}); got != "other" {
		t.Errorf("a name that is not listed got %s", got)
	}

	must(t, w.stop())
	authority.shut()
	if authority.awaitNew(s.start(config), "") != serial {
		t.Error("the certificate was not kept")
	}
	files, _ := filepath.Glob(s.path("weir-data/acme/*/*"))
	for _, name := range files {
		if info, err := os.Stat(name); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s is not private", name)
		}
	}
	if len(files) != 3 {
		t.Errorf("the folder holds %v, not an account and two certificates", files)
	}
}

func TestACMEAnswersOverPlainHTTPAndRenews(t *testing.T) {
	s := newSite(t)
	authority, item := newPebble(s)
	w := s.start("listen: ['https://127.0.0.1:0', 127.0.0.1:0]\ntls: " + item)
	plain := regexp.MustCompile(`listen=\S+,(\S+)`).FindStringSubmatch(w.stderr())[1]
	authority.open(plain, 6)
	authority.awaitNew(w, authority.awaitNew(w, ""))
	connect(t, plain).send("GET /.well-known/acme-challenge/other HTTP/1.1\r\nHost: shop.test\r\n\r\n").expect("no route")
}
