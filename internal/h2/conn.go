// Package h2 is the server's side of an HTTP/2 connection (RFC 9113), over x/net's frames and HPACK.
//
// One goroutine reads frames, each request has another, and what they write goes out in batches. All share one lock,
// and none speaks to another through a channel.
package h2

import (
	"errors"
	"io"
	"sync"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/config"
)

// These bound what one connection can make weir keep in memory.
const (
	maxStreams   = 128
	streamWindow = 128 << 10
	frameSize    = 16 << 10
	tableSize    = 4 << 10
)

const (
	firstWindow, maxWindow = 1<<16 - 1, 1<<31 - 1
	maxStreamID            = 1<<31 - 1
	// The connection's window is given back as data arrives, or stalled uploads would hold up the others.
	connWindow = maxStreams * streamWindow
)

// A Link carries a connection. Its writes have a timeout.
type Link interface {
	io.ReadWriter
	SetReadDeadline(time.Time) error
}

// A Host is what a connection is served for.
type Host interface {
	Limits() *config.Clients
	// Serve answers a request. Unless it ends the response, the stream is reset.
	Serve(*Stream)
}

// A Conn is one client's connection.
type Conn struct {
	link   Link
	host   Host
	frames *http2.Framer // writes to out, under mu
	// turn lets streams that wait for the connection have it in order.
	turn sync.Mutex

	mu    sync.Mutex
	moved sync.Cond // for the reader, and for the stream whose turn it is
	out   outbox
	// streams are the open ones. A handler may outlast its stream, and so others may have to wait to run.
	streams map[uint32]*Stream
	waiting []*Stream
	running int
	lastID  uint32

	window, streamsWindow int64 // how much may be sent: on the connection, and on a new stream
	received              int   // since the last window update
	announceTable         bool

	inHeader  bool
	idleUntil time.Time
	greeted   bool // by the client's settings
	leaving   bool
}

// NewConn returns a connection that takes headers of up to maxHeader bytes. Far beyond that, it ends.
func NewConn(link Link, host Host, maxHeader int) *Conn {
	c := &Conn{
		link: link, host: host, streams: map[uint32]*Stream{}, window: firstWindow, streamsWindow: firstWindow,
		idleUntil: clock.Now().Add(host.Limits().HeaderTimeout),
	}
	c.moved.L, c.out.conn = &c.mu, c
	c.frames = http2.NewFramer(&c.out, link)
	c.frames.SetReuseFrames()
	c.frames.SetMaxReadFrameSize(frameSize)
	c.frames.ReadMetaHeaders, c.frames.MaxHeaderListSize = hpack.NewDecoder(tableSize, nil), uint32(maxHeader)
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.frames.WriteSettings( // here and below, the outbox keeps its own error
		http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: maxStreams},
		http2.Setting{ID: http2.SettingInitialWindowSize, Val: streamWindow},
		http2.Setting{ID: http2.SettingMaxHeaderListSize, Val: uint32(maxHeader)},
	)
	_ = c.frames.WriteWindowUpdate(0, connWindow-firstWindow)
	return c
}

// Serve is the life of a connection. It returns when its handlers have, and reports whether the client may still be
// reading responses.
func (c *Conn) Serve() (answered bool) {
	var preface [len(http2.ClientPreface)]byte
	_, err := io.ReadFull(c.link, preface[:])
	if err == nil && string(preface[:]) != http2.ClientPreface {
		err = errProtocol
	}
	for err == nil {
		err = c.readFrame()
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if code, ok := errors.AsType[http2.ConnectionError](err); ok {
		_ = c.frames.WriteGoAway(c.lastID, http2.ErrCode(code), nil)
		c.leaving = true
	}
	c.goAway()
	for _, s := range c.streams {
		s.abandon()
	}
	for c.running > 0 || c.out.sending {
		c.moved.Wait()
	}
	c.out.err = io.ErrClosedPipe
	return c.lastID > 0 && !c.inHeader
}

// GoAway tells the client to start no more requests, and for a moment still takes those that are on their way
// (RFC 9113, 6.8). The connection ends when its last one has.
func (c *Conn) GoAway(moment time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.leaving {
		return
	}
	_ = c.frames.WriteGoAway(maxStreamID, http2.ErrCodeNo, nil)
	time.AfterFunc(moment, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.leaving {
			c.goAway()
			c.arm()
		}
	})
}

func (c *Conn) goAway() {
	if !c.leaving {
		c.leaving = true
		_ = c.frames.WriteGoAway(c.lastID, http2.ErrCodeNo, nil)
	}
}

// arm sets how long the reader waits between headers. Requests that are under way have timeouts of their own, and no
// other frame keeps a connection open.
func (c *Conn) arm() {
	var due time.Time
	switch {
	case c.out.err != nil || c.leaving && c.running == 0:
		due = clock.Now()
	case c.inHeader:
		return
	case c.running == 0:
		due = c.idleUntil
	}
	_ = c.link.SetReadDeadline(due) // a closed socket fails the read
}

// await waits, with the lock, until something holds or a time has come. It reports the former.
func await(moved *sync.Cond, due time.Time, holds func() bool) bool {
	if holds() {
		return true
	}
	late := false
	timer := time.AfterFunc(time.Until(due), func() {
		moved.L.Lock()
		defer moved.L.Unlock()
		late = true
		moved.Broadcast()
	})
	defer timer.Stop()
	for !holds() && !late {
		moved.Wait()
	}
	return holds()
}
