package wire

import (
	"bytes"
	"crypto/tls"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/sock"
)

// errNoRequest ends a connection without an answer.
var errNoRequest = errors.New("the connection ended before any request")

// open reads what comes before HTTP: a PROXY header if there is one, and the handshake if there are
// settings for TLS. It returns the protocol that the handshake chose. The timeout runs on until the
// first request begins.
func (c *conn) open(settings *tls.Config, timeout time.Duration) (protocol string, err error) {
	c.takeReader()
	c.socket.WriteTimeout = timeout
	c.rest(time.Now().Add(timeout))
	if _, err := c.reader.Peek(1); err != nil {
		return "", errNoRequest
	}
	if err := c.readProxyHeader(); err != nil || settings == nil {
		return "", err
	}
	return c.handshake(settings)
}

var proxyV1 = []byte("PROXY ")

const maxProxyV1 = 107

// readProxyHeader lets a trusted proxy name the peer.
func (c *conn) readProxyHeader() error {
	v1 := c.startsWith(proxyV1)
	if !v1 && !c.startsWith(proxyproto.SIGV2) {
		return nil
	}
	if !slices.ContainsFunc(*c.server.trusted.Load(), func(n config.Network) bool { return n.Contains(c.peer) }) {
		return exchange.Refuse(http.StatusBadRequest, "a PROXY header is taken only from a peer in trusted_proxies")
	}
	for n := 1; v1 && n <= maxProxyV1; n++ { // the parser does not wait for the rest of a line
		line, err := c.reader.Peek(n)
		if err != nil {
			return readError(err, "PROXY header")
		}
		if line[n-1] == '\n' {
			break
		}
	}
	header, err := proxyproto.Read(c.reader)
	if err != nil {
		return readError(err, "PROXY header")
	}
	if header.Command.IsProxy() {
		c.setPeer(header.SourceAddr)
	}
	return nil
}

// startsWith waits for no more bytes than it takes to tell.
func (c *conn) startsWith(prefix []byte) bool {
	for n := 1; n <= len(prefix); n++ {
		if start, _ := c.reader.Peek(n); !bytes.Equal(start, prefix[:n]) {
			return false
		}
	}
	return true
}

const handshakeRecord = 0x16

func (c *conn) handshake(settings *tls.Config) (protocol string, err error) {
	if first, err := c.reader.Peek(1); err != nil {
		return "", errNoRequest
	} else if first[0] != handshakeRecord {
		return "", exchange.Refuse(http.StatusBadRequest, "this port speaks TLS, and the request is plain HTTP; use https://")
	}
	early, _ := c.reader.Peek(c.reader.Buffered()) // cannot fail
	secured := sock.ServeTLS(c.socket, bytes.Clone(early), settings)
	done := make(chan struct{})
	go func() { // so that an idle connection does not keep the large stack that a handshake needs
		defer close(done)
		defer exchange.Recover(&err)
		err = secured.Handshake()
	}()
	<-done
	if err != nil {
		c.server.failedHandshakes.Add(1)
		return "", errNoRequest
	}
	c.link, c.scheme = secured, "https"
	c.reader.Reset(secured)
	protocol = secured.ConnectionState().NegotiatedProtocol
	if protocol != "" && !slices.Contains(settings.NextProtos, protocol) {
		return "", errNoRequest // a CA's challenge, which the handshake has answered
	}
	return protocol, nil
}
