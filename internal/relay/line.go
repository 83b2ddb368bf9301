package relay

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weirproxy/weir/internal/exchange"
)

const (
	// pieceSize leaves room for a head in the smallest messages that weir takes a server with.
	pieceSize = 256 << 10
	pingEvery = time.Second
	// A caller is taken for gone if it does not say otherwise in this time.
	tellWithin = 3 * time.Second
	// A handler waits so long for its caller's next piece, or to be asked for its own.
	idleTimeout = 90 * time.Second
)

// A line is one end of a call. At the handler's end it stands for the caller's client.
type line struct {
	relay     *Relay
	ctx       context.Context
	own, peer string
	frames    chan frame
	client    exchange.Client // at the caller's end, and nil at the other
	out       io.Reader       // the rest of the body that this end sends
	piece     []byte
	heard     bool // the peer may have the call, so it is too late for ErrNotTaken
	err       error
}

func newLine(ctx context.Context, r *Relay, own, peer string) *line {
	return &line{relay: r, ctx: ctx, own: own, peer: peer, frames: make(chan frame, 4)}
}

func (l *line) send(f frame) error {
	switch err := l.relay.conn.PublishRequest(l.peer, l.own, f.encode()); {
	case !errors.Is(err, nats.ErrReconnectBufExceeded):
		return err
	case f.kind == opens:
		return ErrNotTaken
	}
	return errBroken
}

func (l *line) hangUp() {
	l.relay.mu.Lock()
	defer l.relay.mu.Unlock()
	delete(l.relay.lines, l.own)
}

// wrap returns the first frame for a parcel. It reads nothing of a stream, which is still whole if that is declined.
func (l *line) wrap(k kind, p *Parcel) frame {
	f := frame{kind: k, head: p.Head, length: p.Body.Length, more: true}
	if p.Body.Stream != nil {
		l.out, l.piece = p.Body.Stream, make([]byte, pieceSize/16)
		return f
	}
	f.data = p.Body.Bytes[:min(len(p.Body.Bytes), pieceSize)]
	f.length = int64(len(p.Body.Bytes))
	rest := p.Body.Bytes[len(f.data):]
	l.out = bytes.NewReader(rest)
	l.piece = make([]byte, min(len(rest), pieceSize))
	f.more = len(rest) > 0
	return f
}

func (l *line) unwrap(f frame) Parcel {
	if !f.more {
		return Parcel{f.head, exchange.Whole(f.data)}
	}
	return Parcel{f.head, exchange.Body{Stream: &body{line: l, unread: f.data, more: true}, Length: f.length}}
}

// ask sends a frame and returns the peer's answer. Meanwhile it answers what the peer asks.
func (l *line) ask(f frame) (frame, error) {
	if l.err == nil {
		l.err = l.send(f)
	}
	patience := idleTimeout
	if l.client != nil {
		patience = pingEvery
	} else if f.kind == asksIfGone {
		patience = tellWithin
	}
	for timer := time.NewTimer(patience); l.err == nil; timer.Reset(patience) {
		select {
		case <-l.ctx.Done():
			l.err = context.Cause(l.ctx)
		case <-timer.C:
			l.heard = true
			if l.client != nil {
				l.err = l.send(frame{kind: pings})
			} else {
				l.err = errBroken
			}
		case f := <-l.frames:
			if l.answer(f) {
				return f, nil
			}
		}
	}
	return frame{}, l.err
}

// answer acts on a frame, unless it reports that this is the answer to a question of its own.
func (l *line) answer(f frame) (isAnswer bool) {
	heard := l.heard
	l.heard = true
	switch f.kind {
	case wantsMore:
		if err := l.send(l.nextPiece()); err != nil {
			l.err = err
		}
	case asksIfGone:
		l.err = l.send(frame{kind: tellsIfGone, more: l.client.Gone()})
	case unheard, hangsUp:
		l.err = errBroken
		if f.kind == unheard && !heard {
			l.err = ErrNotTaken
		}
	case fails:
		l.err = errors.New(string(f.data))
	default:
		return true
	}
	return false
}

// nextPiece reads once, so that what comes slowly is passed on as it comes.
func (l *line) nextPiece() frame {
	n, err := l.out.Read(l.piece)
	f := frame{kind: continues, data: l.piece[:n], more: err == nil}
	if err != nil && !errors.Is(err, io.EOF) {
		return frame{kind: fails, data: []byte(err.Error())}
	}
	if n == len(l.piece) && n < pieceSize { // most bodies that stay open are events, and few
		l.piece = make([]byte, 4*n)
	}
	return f
}

// Gone implements [exchange.Client].
func (l *line) Gone() bool {
	f, err := l.ask(frame{kind: asksIfGone})
	return err != nil || f.more
}

// Inform does nothing.
func (*line) Inform(int, exchange.Header) {}

// A body is one that comes from the peer.
type body struct {
	line   *line
	unread []byte
	more   bool
}

func (b *body) Read(p []byte) (int, error) {
	for len(b.unread) == 0 && b.more {
		f, err := b.line.ask(frame{kind: wantsMore})
		if err != nil {
			return 0, err
		}
		b.unread, b.more = f.data, f.more
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	if len(b.unread) == 0 && !b.more {
		return n, io.EOF
	}
	return n, nil
}

// Close ends the call, at the caller's end.
func (b *body) Close() error {
	if l := b.line; l.client != nil {
		_ = l.send(frame{kind: hangsUp}) // or else the handler's patience ends
		l.hangUp()
	}
	return nil
}

func (*body) Trailer() exchange.Header { return nil }
func (*body) Watch(exchange.Client)    {}
