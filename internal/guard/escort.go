package guard

import (
	"cmp"
	"io"
	"net/http"
	"sync"

	"github.com/weirproxy/weir/internal/exchange"
)

// Escort sees a response out. It sets the pace of the body, and ends the pass just before the last byte
// is sent, so that the client's next request cannot find this one still counted.
func (p *Pass) Escort(req *exchange.Request, resp *exchange.Response) {
	body := &resp.Body
	switch {
	case !p.limits.lasting:
	case resp.Tunnel != nil:
		resp.Tunnel = escortedTunnel{resp.Tunnel, &escort{pass: *p, source: resp.Tunnel, left: exchange.Unknown}}
	case req.Method == http.MethodHead:
		p.leave()
	case body.Stream == nil && int64(len(body.Bytes)) <= cmp.Or(p.limits.piece, largestPiece):
		_ = p.pay(req.Client, len(body.Bytes)) // a client that has left fails the write
		p.leave()
	default:
		stream := body.AsStream()
		e := &escort{pass: *p, client: req.Client, source: stream, left: body.Length}
		body.Bytes, body.Stream = nil, escortedStream{stream, e}
	}
}

type escort struct {
	pass   Pass
	client exchange.Client
	source io.ReadCloser
	left   int64
	ended  sync.Once
}

func (e *escort) read(b []byte) (int, error) {
	if piece := int(e.pass.limits.piece); piece > 0 {
		b = b[:min(len(b), piece)]
	}
	n, err := e.source.Read(b)
	if n > 0 {
		err = cmp.Or(e.pass.pay(e.client, n), err)
	}
	e.left -= int64(n)
	if e.left == 0 || err != nil {
		e.ended.Do(e.pass.leave)
	}
	return n, err
}

func (e *escort) close() error {
	e.ended.Do(e.pass.leave)
	return e.source.Close()
}

type escortedStream struct {
	exchange.Stream
	*escort
}

func (s escortedStream) Read(b []byte) (int, error) { return s.read(b) }
func (s escortedStream) Close() error               { return s.close() }

type escortedTunnel struct {
	exchange.Tunnel
	*escort
}

func (t escortedTunnel) Read(b []byte) (int, error) { return t.read(b) }
func (t escortedTunnel) Close() error               { return t.close() }
