package e2e

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// dial connects to an address as weir prints it. Over TLS it offers these protocols.
func dial(addr string, protocols ...string) (net.Conn, error) {
	network := "tcp"
	addr, secure := strings.CutPrefix(addr, "https://")
	if path, ok := strings.CutPrefix(addr, "unix:"); ok {
		network, addr = "unix", path
	}
	conn, err := net.Dial(network, addr)
	if err != nil {
		return nil, err
	}
	if secure {
		conn = tls.Client(conn, anyCertificate(protocols...))
	}
	return conn, conn.SetDeadline(deadline())
}

func anyCertificate(protocols ...string) *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, NextProtos: protocols}
}

// webClient speaks HTTP/2 over TLS.
var webClient = &http.Client{Transport: &http.Transport{TLSClientConfig: anyCertificate(), ForceAttemptHTTP2: true}}

// exchange sends one request with exactly these fields, and returns the response as text: its status,
// its fields, an empty line, its body decoded, and "[cut]" if that was not whole. Over TLS it speaks HTTP/2.
func exchange(addr, method, target, body string, fields []string) (string, error) {
	if strings.HasPrefix(addr, "https://") {
		return exchangeHTTP2(addr, method, target, body, fields)
	}
	conn, err := dial(addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	head := strings.Join(append(slices.Clip(fields), ""), "\r\n")
	if !strings.Contains("\n"+head, "\nHost:") {
		head += "Host: shop.test\r\n"
	}
	if body != "" {
		head += fmt.Sprintf("Content-Length: %d\r\n", len(body))
	}
	fmt.Fprintf(conn, "%s %s HTTP/1.1\r\n%s\r\n%s", method, target, head, body)

	resp, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: method})
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	content, readErr := io.ReadAll(resp.Body)
	return describe(resp.Status, resp.Header, content, readErr)
}

func describe(status string, header http.Header, content []byte, readErr error) (string, error) {
	var text bytes.Buffer
	fmt.Fprintln(&text, status)
	_ = header.Write(&text)
	content, err := decode(header.Get("Content-Encoding"), content)
	fmt.Fprintf(&text, "\n%s\n", content)
	if readErr != nil {
		fmt.Fprintln(&text, "[cut]")
		err = nil
	}
	return strings.ReplaceAll(text.String(), "\r\n", "\n"), err
}

func decode(coding string, body []byte) ([]byte, error) {
	switch {
	case len(body) == 0:
	case coding == "gzip":
		r, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(r)
	case coding == "zstd":
		return zstd.DecodeTo(nil, body)
	}
	return body, nil
}

// sendRaw sends bytes and returns all that comes back until the server closes.
func sendRaw(addr, request string) (string, error) {
	conn, err := dial(addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	_, writeErr := io.WriteString(conn, request)
	reply, err := io.ReadAll(conn)
	return strings.ReplaceAll(string(reply), "\r\n", "\n"), cmp.Or(writeErr, err)
}
