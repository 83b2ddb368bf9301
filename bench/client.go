package main

import (
	"compress/gzip"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"time"
)

const fetchTimeout = 5 * time.Second

// client is for probes. Like every transport here, it leaves encodings to its callers and ignores proxy settings.
var client = newTransport(new(net.Dialer))

func newTransport(d *net.Dialer) *http.Transport {
	return &http.Transport{
		DialContext:        d.DialContext,
		DisableCompression: true,
		// With a choice, Go and OpenSSL would agree on different key exchanges.
		TLSClientConfig: &tls.Config{RootCAs: identity.roots, MinVersion: tls.VersionTLS13, CurvePreferences: []tls.CurveID{tls.X25519}},
	}
}

// connect opens one connection in the site's protocol. Unlike a transport, it hides no failure by trying again.
func (s site) connect(ctx context.Context, d *net.Dialer) (*http.ClientConn, error) {
	t := newTransport(d)
	t.Protocols = new(http.Protocols)
	t.Protocols.SetHTTP1(!s.H2())
	t.Protocols.SetHTTP2(s.H2())
	return t.NewClientConn(ctx, s.scheme(), s.Listen)
}

type reply struct {
	header http.Header
	body   []byte
}

// A statusError is a whole reply other than 200.
type statusError int

func (e statusError) Error() string { return fmt.Sprintf("status %d", int(e)) }

// fetch insists on a 200 in the encoding that header accepts, "gzip" or none, and decodes its body.
func fetch(ctx context.Context, via http.RoundTripper, url string, header http.Header) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return reply{}, err
	}
	maps.Copy(req.Header, header)
	resp, err := via.RoundTrip(req)
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close()

	body, err := decode(resp, header.Get("Accept-Encoding"))
	if err != nil {
		return reply{}, fmt.Errorf("%s: %w", url, err)
	}
	return reply{resp.Header, body}, nil
}

func decode(resp *http.Response, encoding string) ([]byte, error) {
	if resp.StatusCode != http.StatusOK {
		if _, err := io.Copy(io.Discard, resp.Body); err != nil {
			return nil, err
		}
		return nil, statusError(resp.StatusCode)
	}
	if got := resp.Header.Get("Content-Encoding"); got != encoding {
		return nil, fmt.Errorf("the Content-Encoding is %q, want %q", got, encoding)
	}
	if encoding == "" {
		return io.ReadAll(resp.Body)
	}
	body, err := gzip.NewReader(resp.Body)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(body)
}
