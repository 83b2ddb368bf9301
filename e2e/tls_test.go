package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Raw connections speak HTTP/1.1 here, and other clients HTTP/2.
func TestTLSChangesNothingElse(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(*testing.T){
		"streams":        TestEachPieceOfAStreamArrivesAtOnce,
		"websockets":     TestWebSocketsPassBothWays,
		"duplex":         TestTheOriginCanAnswerWhileItReads,
		"expect":         TestTheOriginDecidesWhetherABodyIsSent,
		"cut upload":     TestACutUploadIsNotTakenForAWholeOne,
		"cut response":   TestACutBodyResetsAClientThatHasNoOtherWayToTell,
		"client leaves":  TestAClientThatLeavesFreesTheOrigin,
		"waiters leave":  TestWaitersThatLeaveStopWaiting,
		"large bodies":   TestLargeBodiesStreamInBoundedMemory,
		"unread input":   TestUnreadInputDoesNotCutTheLastResponse,
		"pipelining":     TestRequestsInPiecesAndBunchesAreAllAnswered,
		"too many":       TestClientsPastTheLimitAreTurnedAway,
		"stops reading":  TestAClientThatStopsReadingIsDropped,
		"slow clients":   TestSlowClientsAreTimedOutAndHurtNoOne,
		"proxy header":   TestATrustedProxyMayNameThePeer,
		"bad proxy":      TestABadProxyHeaderIsRefused,
		"reloads":        TestReloadsUnderLoadDropNothing,
		"drain":          TestADrainEndsIdleConnectionsAndFinishesBusyOnes,
		"drain timeout":  TestADrainCutsWhatOutlastsItsTimeout,
		"under any load": TestPromisesHoldUnderRandomLoad,
	} {
		t.Run(name, test)
	}
}

// A site is a folder for weir to run in.
type site struct {
	t   *testing.T
	dir string
}

func newSite(t *testing.T) site {
	t.Parallel()
	return site{t, t.TempDir()}
}

func (s site) path(name string) string { return filepath.Join(s.dir, name) }

func (s site) write(name string, text []byte) { must(s.t, os.WriteFile(s.path(name), text, 0o600)) }

func (s site) start(config string) *weir {
	s.write("weir.yaml", []byte(config))
	return startIn(s.t, s.dir, "--api", "127.0.0.1:0")
}

func (s site) reload(w *weir, config string) error {
	s.write("weir.yaml", []byte(config))
	_, err := w.call(http.MethodPost, "/v1/reload", "")
	return err
}

// shake makes one request, so that a session ticket arrives too, and returns the state of its connection.
func shake(addr string, settings *tls.Config) (tls.ConnectionState, error) {
	socket, err := dial(strings.TrimPrefix(addr, "https://"))
	if err != nil {
		return tls.ConnectionState{}, err
	}
	conn := tls.Client(socket, settings)
	defer conn.Close()
	if _, err = io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n"); err == nil {
		_, err = io.ReadAll(conn)
	}
	return conn.ConnectionState(), err
}

// shown returns the label of the certificate that a client gets, or why it gets none.
func shown(addr string, settings *tls.Config) string {
	settings.InsecureSkipVerify = true
	state, err := shake(addr, settings)
	if err != nil {
		return err.Error()
	}
	return state.PeerCertificates[0].Subject.CommonName
}

const onTLS = "listen: https://127.0.0.1:0\n"

func TestTLSChoosesACertificateByNameAndKeyType(t *testing.T) {
	s := newSite(t)
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	config := onTLS + "tls:\n"
	for i, p := range []pair{
		newPair("first", "first.test"), newPair("wildcard", "*.shop.test"),
		newPair("ecdsa", "WWW.shop.test"), pairWith(rsaKey, "rsa", "www.shop.test"),
	} {
		name := string(rune('a' + i))
		s.write(name, bytes.ReplaceAll(slices.Concat([]byte("\uFEFF"), p.cert, []byte("\uFEFF"), p.key), []byte("\n"), []byte("\r\n")))
		config += "- cert: " + name + "\n"
	}
	w := s.start(config)
	onlyRSA := []uint16{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256}
	for settings, want := range map[*tls.Config]string{
		{}:                            "first",
		{ServerName: "unknown.test"}:  "first",
		{ServerName: "shop.test"}:     "first",
		{ServerName: "a.b.shop.test"}: "first",
		{ServerName: "a.shop.test"}:   "wildcard",
		{ServerName: "www.SHOP.test"}: "ecdsa",
		{ServerName: "www.shop.test", MaxVersion: tls.VersionTLS12, CipherSuites: onlyRSA}: "rsa",
		{MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11}:                       "protocol version not supported",
	} {
		if got := shown(w.addr, settings); !strings.HasSuffix(got, want) {
			t.Errorf("%q got %s, not %s", settings.ServerName, got, want)
		}
	}
}

func TestTLSFollowsItsFilesAndKeepsTheLastGoodPair(t *testing.T) {
	s := newSite(t)
	publish := func(label string) { // as Kubernetes does
		must(t, os.Mkdir(s.path(label), 0o700))
		must(t, newPair(label, "shop.test").save(s.path(label+"/site")))
		must(t, os.Symlink(label, s.path("next")))
		must(t, os.Rename(s.path("next"), s.path("live")))
	}
	publish("one")
	const config = onTLS + "tls: {cert: live/site.pem, key: live/site.key}"
	w := s.start(config)
	requireSoon := func(label, logged string) {
		t.Helper()
		if !eventually(func() bool { return strings.Contains(w.stderr(), logged) && shown(w.addr, new(tls.Config)) == label }) {
			t.Fatalf("clients get %s, and the log is\n%s", shown(w.addr, new(tls.Config)), w.stderr())
		}
	}
	open := connect(t, w.addr).send("GET / HTTP/1.1\r\nHost: h\r\n\r\n").expect("404")
	publish("two")
	requireSoon("two", "serving a new certificate")

	three := newPair("three", "shop.test")
	s.write("live/site.pem", three.cert)
	requireSoon("two", "not a pair")
	if err := s.reload(w, config); err == nil {
		t.Error("a reload took the bad pair")
	}
	s.write("live/site.pem", slices.Concat(three.cert, three.cert[:200]))
	s.write("live/site.key", three.key)
	requireSoon("two", "cut short")
	s.write("live/site.pem", three.cert)
	requireSoon("three", "")

	publish("four")
	if must(t, s.reload(w, config)); shown(w.addr, new(tls.Config)) != "four" {
		t.Error("a reload did not read the files")
	}
	open.send("GET / HTTP/1.1\r\nHost: h\r\n\r\n").expect("404")
}

func TestTLSCanBeTurnedOffAndOnAndSessionsSurvive(t *testing.T) {
	s := newSite(t)
	must(t, shopPair.save(s.path("shop")))
	const config = onTLS + "tls: {cert: shop.pem, key: shop.key}"
	w := s.start(config)
	plain := strings.TrimPrefix(w.addr, "https://")
	connect(t, plain).send("GET / HTTP/1.1\r\nHost: h\r\n\r\n").expect("400").expect("use https://")
	returning := anyCertificate()
	returning.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	_, err := shake(w.addr, returning)
	must(t, err)

	must(t, s.reload(w, "listen: 127.0.0.1:0"))
	connect(t, plain).send("GET / HTTP/1.1\r\nHost: h\r\n\r\n").expect("404")
	must(t, s.reload(w, config))
	if state, err := shake(w.addr, returning); err != nil || !state.DidResume {
		t.Errorf("the session was not resumed: %v", err)
	}
}

func TestTLSHandshakesAreUnderTheHeaderTimeout(t *testing.T) {
	t.Parallel()
	w := startWeir(t, "clients: {header_timeout: 200ms}")
	for _, start := range []string{"", "\x16\x03\x01\x01\x00\x01"} {
		if reply, err := sendRaw(strings.TrimPrefix(w.addr, "https://"), start); reply != "" || err != nil {
			t.Errorf("%q got %q, %v", start, reply, err)
		}
	}
	if failures := w.metric("weir_tls_handshake_failures_total"); failures != 1 {
		t.Errorf("%v failures are counted", failures)
	}
}
