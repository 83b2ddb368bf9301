package wire

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/http2"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/sock"
)

const maxStreams, streamWindow = 128, 128 << 10

// http2Bounds hold what one connection can make weir keep in memory.
var http2Bounds = http.HTTP2Config{
	MaxConcurrentStreams:          maxStreams,
	MaxReadFrameSize:              16 << 10,
	MaxReceiveBufferPerConnection: maxStreams * streamWindow, // with less, stalled uploads would hold up the others
	MaxReceiveBufferPerStream:     streamWindow,
}

// An http2Server serves the connections that were opened under one set of limits. net/http would do,
// but it takes only the connections that it has accepted, and keeps 8 KB more for each.
type http2Server struct {
	settings http.Server
	http2.Server
}

type http2Servers struct {
	mu       sync.Mutex
	byLimits map[config.Clients]*http2Server
}

func (all *http2Servers) under(limits config.Clients) *http2Server {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byLimits == nil {
		all.byLimits = map[config.Clients]*http2Server{}
	}
	if all.byLimits[limits] == nil {
		s := &http2Server{settings: http.Server{
			HTTP2:       &http2Bounds,
			IdleTimeout: limits.IdleTimeout,
			// Beyond this the library ends the connection. Below it there is room to answer 431.
			MaxHeaderBytes: 4 * (int(limits.MaxHeader) + headSlack),
			ErrorLog:       log.New(io.Discard, "", 0), // it tells only of clients' faults
		}}
		_ = http2.ConfigureServer(&s.settings, &s.Server) //nolint:staticcheck // it can fail only on cipher suites
		all.byLimits[limits] = s
	}
	return all.byLimits[limits]
}

// goAway tells each client to start no more requests. A connection ends when its last one has.
func (all *http2Servers) goAway() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, s := range all.byLimits {
		_ = s.settings.Shutdown(context.Background()) // it has no listeners or connections of its own to wait for
	}
}

// An http2Conn is a connection as the HTTP/2 library sees it. It follows the client's frames just far
// enough to apply the header timeout, which the library lacks.
type http2Conn struct {
	*sock.Outbox
	conn     *conn
	reading  sync.Mutex
	handlers sync.RWMutex // each stream's handler is a reader

	frameHead [9]byte
	unread    []byte // of frameHead
	left      int    // of the frame, unread included
	timed     bool   // a request's header has begun and not ended, or the first is still to come
}

func (c *conn) serveHTTP2() {
	limits := c.server.limits.Load()
	c.socket.WriteTimeout = limits.SendTimeout
	server := c.server.http2.under(*limits)
	h := &http2Conn{Outbox: sock.NewOutbox(c.link), conn: c, left: len(http2.ClientPreface), timed: true}
	server.ServeConn(h, &http2.ServeConnOpts{BaseConfig: &server.settings, Handler: h}) //nolint:staticcheck // see http2Server

	for !h.reading.TryLock() { // the library's reader outlives it, and may just have moved the deadline
		h.Close()
		time.Sleep(time.Millisecond)
	}
	h.Flush()
	h.handlers.Lock() // waits for those that still run, and keeps out any that has yet to start
	if !h.timed {
		c.linger = longLinger // a client sends window updates for as long as it reads
	}
}

// Close only ends the library's read. The socket may still hold a response, so [conn.close] does the rest.
func (h *http2Conn) Close() error { return h.conn.socket.SetReadDeadline(time.Now()) }

func (h *http2Conn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h.handlers.TryRLock() {
		defer h.handlers.RUnlock()
		h.conn.serveStream(w, r)
	}
}

func (h *http2Conn) Read(p []byte) (n int, err error) {
	if !h.reading.TryLock() {
		return 0, net.ErrClosed
	}
	defer h.reading.Unlock()
	if h.left == 0 {
		if err := h.nextFrame(); err != nil {
			return 0, err
		}
	}
	if len(h.unread) > 0 {
		n = copy(p, h.unread)
		h.unread = h.unread[n:]
	} else {
		n, err = h.Conn.Read(p[:min(len(p), h.left)])
	}
	h.left -= n
	return n, err
}

// nextFrame reads a frame's length, type and flags (RFC 9113, 4.1).
func (h *http2Conn) nextFrame() error {
	c, head := h.conn, h.frameHead[:]
	if !h.timed {
		_ = c.socket.SetReadDeadline(time.Time{}) // a closed socket fails the read
	}
	if _, err := io.ReadFull(h.Conn, head); err != nil {
		return err
	}
	h.unread, h.left = head, len(head)+(int(head[0])<<16|int(head[1])<<8|int(head[2]))
	switch http2.FrameType(head[3]) {
	case http2.FrameHeaders:
		c.idle.Store(false)                                                                 // from now on, a drain ends the connection by GOAWAY
		_ = c.socket.SetReadDeadline(clock.Now().Add(c.server.limits.Load().HeaderTimeout)) // as above
		fallthrough
	case http2.FrameContinuation:
		h.timed = !http2.Flags(head[4]).Has(http2.FlagHeadersEndHeaders)
	}
	return nil
}
