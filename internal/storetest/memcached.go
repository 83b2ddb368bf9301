package storetest

import (
	"fmt"
	"os/user"
	"testing"
)

// StartMemcached starts a memcached on a port. The flags are its own.
func StartMemcached(t testing.TB, flags ...string) *Server {
	t.Helper()
	s := newServer(t, false)
	return s.runMemcached(append([]string{"-l", loopback, "-p", s.port()}, flags...)...)
}

// StartUnixMemcached starts a memcached on a Unix socket.
func StartUnixMemcached(t testing.TB) *Server {
	t.Helper()
	s := newServer(t, true)
	path, _ := s.socket()
	return s.runMemcached("-s", path)
}

func (s *Server) runMemcached(flags ...string) *Server {
	s.t.Helper()
	me, err := user.Current()
	must(s.t, err)
	s.run("memcached", append(flags, "-u", me.Username, "-U", "0", "-t", "1")...)
	return s
}

// StartTwemproxy starts a nutcracker with one ketama pool. A server is "address:weight", and perhaps
// a space and its name.
func StartTwemproxy(t testing.TB, redis bool, servers []string) *Server {
	t.Helper()
	s := newServer(t, false)
	pool := []string{
		"pool:", "  listen: " + s.Addr, fmt.Sprint("  redis: ", redis),
		"  distribution: ketama", "  hash: fnv1a_64", `  hash_tag: "{}"`, "  servers:",
	}
	for _, server := range servers {
		pool = append(pool, "   - "+server)
	}
	s.run("nutcracker", "-c", s.write("pool.yml", pool...), "-a", loopback, "-s", FreePort())
	return s
}
