package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const (
	proxyV1 = "PROXY TCP4 192.0.2.7 127.0.0.1 1234 80\r\n"
	proxyV2 = "\r\n\r\n\x00\r\nQUIT\n"
)

func TestATrustedProxyMayNameThePeer(t *testing.T) {
	t.Parallel()
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "from [%s]\n", r.Header.Get("X-Forwarded-For"))
	}))
	defer backend.Close()
	w := startWeir(t, proxyAll+"trusted_proxies: [127.0.0.1, 10.0.0.0/8]", backend.URL)
	addr, secure := strings.CutPrefix(w.addr, "https://")
	for header, want := range map[string]string{
		"":                                       "6.6.6.6, 127.0.0.1",
		proxyV1:                                  "192.0.2.7",
		"PROXY TCP6 2001:db8::7 ::1 1234 80\r\n": "2001:db8::7",
		"PROXY TCP4 10.0.0.9 127.0.0.1 1234 80\r\n": "6.6.6.6, 10.0.0.9",
		"PROXY UNKNOWN\r\n":                         "6.6.6.6, 127.0.0.1",
		proxyV2 + "\x20\x00\x00\x00":                "6.6.6.6, 127.0.0.1",
		proxyV2 + "\x21\x11\x00\x0f\xc0\x00\x02\x08\x7f\x00\x00\x01\x04\xd2\x00\x50\x04\x00\x00": "192.0.2.8",
	} {
		for _, split := range []int{0, len(header) / 2} {
			c := connect(t, addr).send(header[:split])
			c.Conn = &corked{Conn: c.Conn} // so that the rest arrives with what follows it
			if c.send(header[split:]); secure {
				c.Conn = tls.Client(c.Conn, anyCertificate())
			}
			c.reader.Reset(c.Conn)
			c.send("POST / HTTP/1.1\r\nHost: h\r\nX-Forwarded-For: 6.6.6.6\r\n\r\n").expect("from [" + want + "]")
		}
	}
}

func TestABadProxyHeaderIsRefused(t *testing.T) {
	t.Parallel()
	addr := strings.TrimPrefix(startWeir(t, "trusted_proxies: 10.0.0.0/8").addr, "https://")
	for _, header := range []string{proxyV1, proxyV2 + "\x20\x00\x00\x00"} {
		connect(t, addr).send(header).expect("400").expect("only from a peer in trusted_proxies")
	}
	addr = strings.TrimPrefix(startWeir(t, "trusted_proxies: 127.0.0.1\nclients: {header_timeout: 500ms}").addr, "https://")
	connect(t, addr).send("PROXY TCP4 nonsense\r\n").expect("400").expect("PROXY header")
	connect(t, addr).send("PROXY TCP4 192.").expect("408")
}
