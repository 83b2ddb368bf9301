package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/weirproxy/weir/internal/route"
)

// An Address is where to listen: host:port or unix:/path.
type Address struct {
	Network, Addr string
}

// UnmarshalText reads an address.
func (a *Address) UnmarshalText(text []byte) error {
	if path, ok := cutUnix(string(text)); ok {
		*a = Address{"unix", path}
		return nil
	}
	if strings.HasPrefix(string(text), "https://") {
		return errors.New("only clients are served over TLS; write host:port")
	}
	addr := strings.TrimSuffix(strings.TrimPrefix(string(text), "http://"), "/")
	host, port, err := net.SplitHostPort(addr)
	if err != nil || !isPort(port) || host != "" && !route.ValidHost(addr) {
		return fmt.Errorf("%q is not an address; write one such as 127.0.0.1:8080, \"[::1]:8080\" or unix:/run/weir.sock", text)
	}
	*a = Address{"tcp", addr}
	return nil
}

func (a Address) String() string {
	if a.Network == "unix" {
		return "unix:" + a.Addr
	}
	return a.Addr
}

// A Listener is an address for clients. With https:// in front, it speaks TLS.
type Listener struct {
	Address
	TLS bool
}

// UnmarshalText reads a listener.
func (l *Listener) UnmarshalText(text []byte) error {
	rest, secure := strings.CutPrefix(string(text), "https://")
	l.TLS = secure
	err := l.Address.UnmarshalText([]byte(rest))
	if err != nil && secure {
		return fmt.Errorf("%q is not an address; write one with a port, such as https://0.0.0.0:443", text)
	}
	return err
}

// Scheme returns http or https.
func (l Listener) Scheme() string {
	if l.TLS {
		return "https"
	}
	return "http"
}

func (l Listener) String() string {
	if l.TLS {
		return "https://" + l.Address.String()
	}
	return l.Address.String()
}

// clashes reports whether both addresses need the same socket.
func (a Address) clashes(other Address) bool { return a == other && !strings.HasSuffix(a.Addr, ":0") }

// reaches reports whether dialling a is sure to arrive at a listener on this machine.
func (a Address) reaches(listener Listener) bool {
	host, port, _ := net.SplitHostPort(strings.Replace(a.Addr, "localhost:", "127.0.0.1:", 1))
	bound, boundPort, _ := net.SplitHostPort(strings.Replace(listener.Addr, "localhost:", "127.0.0.1:", 1))
	everywhere := bound == "" || net.ParseIP(bound).IsUnspecified()
	return a == listener.Address || port != "" && port == boundPort && (host == bound || everywhere && net.ParseIP(host).IsLoopback())
}

func cutUnix(text string) (path string, ok bool) {
	path, ok = strings.CutPrefix(text, "unix:")
	path = strings.TrimPrefix(path, "//")
	return path, ok && path != ""
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

// A ServerURL is where a backend listens: http://host[:port], https://host[:port] or unix:/path.
type ServerURL struct {
	Address
	TLS  bool
	Host string // the Host field, for a request that has none
}

// UnmarshalText reads a URL. Its errors do not quote it, since it may hold a password.
func (s *ServerURL) UnmarshalText(text []byte) error {
	if path, ok := cutUnix(string(text)); ok {
		*s = ServerURL{Address: Address{"unix", path}, Host: "localhost"}
		return nil
	}
	u, err := url.Parse(string(text))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || !route.ValidHost(u.Host) || !isPort(cmp.Or(u.Port(), "0")):
		return errors.New("not a server's URL; write one such as http://localhost:3000, https://app.internal or unix:/run/app.sock")
	case u.User != nil:
		return errors.New("a server's URL cannot hold a user or password")
	case strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "":
		return fmt.Errorf("a server's URL has no path or query; write %s://%s", u.Scheme, u.Host)
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	*s = ServerURL{Address{"tcp", net.JoinHostPort(u.Hostname(), port)}, u.Scheme == "https", u.Host}
	return nil
}

func (s ServerURL) String() string {
	switch {
	case s.Network == "unix":
		return s.Address.String()
	case s.TLS:
		return "https://" + s.Host
	default:
		return "http://" + s.Host
	}
}

// A Network is an address, a CIDR range, or "unix" for the peers of Unix sockets.
type Network struct {
	prefix netip.Prefix // zero for Unix sockets
}

// UnmarshalText reads a network.
func (n *Network) UnmarshalText(text []byte) (err error) {
	if string(text) == "unix" {
		*n = Network{}
	} else if addr, parseErr := netip.ParseAddr(string(text)); parseErr == nil {
		n.prefix = netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
	} else if n.prefix, err = netip.ParsePrefix(string(text)); err != nil {
		return fmt.Errorf("%q is not a network; write one such as 10.0.0.0/8, ::1 or unix", text)
	}
	return nil
}

// Contains reports whether addr is in the network. The zero address is a Unix socket's peer.
func (n Network) Contains(addr netip.Addr) bool {
	return n.prefix.Contains(addr) || !n.prefix.IsValid() && !addr.IsValid()
}

// A Location is a URL, or a path and query alone.
type Location struct {
	Scheme, Host string // empty for a bare path
	Target       string
}

// UnmarshalText reads a location.
func (l *Location) UnmarshalText(text []byte) error {
	rest, _, _ := strings.Cut(string(text), "#")
	*l = Location{Target: rest}
	if !strings.HasPrefix(rest, "/") {
		scheme, authority, _ := strings.Cut(rest, "://")
		end := strings.IndexAny(authority+"/", "/?")
		*l = Location{strings.ToLower(scheme), strings.ToLower(authority[:end]), "/" + strings.TrimPrefix(authority[end:], "/")}
		if l.Scheme != "http" && l.Scheme != "https" || !route.ValidHost(l.Host) {
			return fmt.Errorf("%q is neither a path that starts with / nor an http or https URL", text)
		}
	}
	var escaped strings.Builder // as a browser would send it
	for _, c := range []byte(l.Target) {
		if c <= ' ' || c >= 0x7f {
			fmt.Fprintf(&escaped, "%%%02X", c)
		} else {
			escaped.WriteByte(c)
		}
	}
	l.Target = escaped.String()
	return nil
}
