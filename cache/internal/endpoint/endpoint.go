// Package endpoint reads and dials the addresses that all drivers take: host:port and unix:/path.
package endpoint

import (
	"context"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// DialTimeout bounds a connection's making, which goes on after the call that began it has given up.
const DialTimeout = 2 * time.Second

var hostName = regexp.MustCompile(`^[\w.-]+$`)

// HostPort returns text as host:port. It may lack the port if there is a default.
func HostPort(text, defaultPort string) (addr string, ok bool) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port, _ = net.SplitHostPort(text + ":" + defaultPort) // on failure, both are empty
	}
	_, notIP := netip.ParseAddr(host)
	number, err := strconv.ParseUint(port, 10, 16)
	return net.JoinHostPort(host, port), err == nil && number > 0 && (notIP == nil || hostName.MatchString(host))
}

// Socket returns unix:/path for that, or for unix:///path.
func Socket(text string) (addr string, ok bool) {
	path, ok := strings.CutPrefix(text, "unix:")
	path = strings.TrimPrefix(path, "//")
	return "unix:" + path, ok && strings.HasPrefix(path, "/")
}

// A Dialer is a [net.Dialer], or one for TLS.
type Dialer interface {
	DialContext(ctx context.Context, network, addr string) (net.Conn, error)
}

// Dial returns a connection that closes when life ends, so that closing a store waits for no frozen server.
func Dial(life context.Context, dialer Dialer, addr string) (net.Conn, error) {
	network := "tcp"
	if path, ok := strings.CutPrefix(addr, "unix:"); ok {
		network, addr = "unix", path
	}
	ctx, cancel := context.WithTimeout(life, DialTimeout)
	defer cancel()
	conn, err := dialer.DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return &mortal{conn, context.AfterFunc(life, func() { conn.Close() })}, nil
}

type mortal struct {
	net.Conn
	forget func() bool
}

func (c *mortal) Close() error {
	c.forget()
	return c.Conn.Close()
}
