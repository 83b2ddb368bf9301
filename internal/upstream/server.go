package upstream

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/weirproxy/weir/internal/breaker"
	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/sock"
)

// unprovenTimeout is for connecting by an IP version that may lead nowhere, while the other is left to try.
const unprovenTimeout = time.Second

// A server is one address of a backend, with its health and its idle connections.
type server struct {
	url     config.ServerURL
	address config.Address // the URL's, or one that its name has resolved to
	name    string
	hash    uint64
	tls     *tls.Config // nil for plain HTTP
	active  atomic.Int64
	credit  int // in the round robin

	passive breaker.Breaker
	verdict atomic.Int32
	checks  checks // under the upstream's lock
	// unproven says that its name has both IP versions, and that this address has never been reached.
	// Often only one version works, which is no news.
	unproven atomic.Bool

	mu           sync.Mutex
	idle         []*conn // the longest idle first
	maxIdle      int
	reaper       *time.Timer
	trustedFor   time.Duration
	cautionUntil time.Time
}

func newServer(url config.ServerURL, address config.Address, settings config.UpstreamTLS) *server {
	s := &server{url: url, address: address, name: url.String(), hash: xxhash.Sum64String(url.Addr + " " + address.Addr)}
	s.passive.Abrupt = true
	if url.TLS {
		s.tls = settings.Client(url)
	}
	return s
}

func (s *server) isAt(address config.Address) bool {
	return address == s.address || address == s.url.Address
}

// roundTrip makes one attempt, and leaves the time of its end in the call.
func (s *server) roundTrip(c *call) error {
	err := s.send(c)
	c.now = c.resp.Arrived
	if err != nil {
		c.now = clock.Now()
	}
	return err
}

// send uses an idle connection if there is one. If the origin turns out to have closed it, the request
// goes again on a new one, but only when that cannot repeat an effect.
func (s *server) send(c *call) error {
	repeatable := isRepeatable(c.req)
	if idle := s.takeIdle(c.now, repeatable); idle != nil {
		err := idle.roundTrip(c, c.now)
		if err == nil || !errors.Is(err, errNotSent) && !errors.Is(err, errUnanswered) {
			return err
		}
		s.noteIdleClose(c.now, c.now.Sub(idle.idleSince))
		if !repeatable && !errors.Is(err, errNotSent) {
			return err
		}
		c.resp.Discard()
	}
	fresh, err := s.connect(c)
	if err != nil {
		return err
	}
	return fresh.roundTrip(c, clock.Now())
}

func (s *server) dial(ctx context.Context, dns config.DNS) (*conn, error) {
	dialed, err := (&net.Dialer{Resolver: resolverFor(dns)}).DialContext(ctx, s.address.Network, s.address.Addr)
	if err != nil {
		return nil, dialError(err)
	}
	s.unproven.Store(false)
	socket, err := sock.New(dialed)
	if err != nil {
		dialed.Close()
		return nil, dialError(err)
	}
	c := &conn{server: s, socket: socket, link: socket}
	if s.tls != nil {
		secure := tls.Client(socket, s.tls)
		if err := secure.HandshakeContext(ctx); err != nil {
			socket.Close()
			return nil, handshakeError(err)
		}
		c.link = tlsLink{secure}
	}
	c.reader = bufio.NewReaderSize(c.link, 16<<10)
	return c, nil
}

// connect returns a new connection. It counts as active while it is being made.
func (s *server) connect(c *call) (*conn, error) {
	timeout := min(c.config.ConnectTimeout, time.Until(c.due))
	if c.spare {
		timeout = min(timeout, time.Until(c.end)/2)
	}
	if c.spare && s.unproven.Load() {
		timeout = min(timeout, unprovenTimeout)
	}
	ctx, cancel := context.WithTimeout(c.ctx, timeout)
	defer cancel()
	s.active.Add(1)
	made, err := s.dial(ctx, c.config.DNS)
	if err != nil {
		s.active.Add(-1)
	}
	return made, err
}
