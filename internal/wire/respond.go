package wire

import (
	"net/http"

	"github.com/weirproxy/weir/internal/clock"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/http1"
)

// Inform sends an interim response, unless the client would not understand or expect it.
func (t *turn) Inform(status int, header exchange.Header) {
	if status == http.StatusContinue {
		if !t.expectsContinue {
			return
		}
		t.expectsContinue = false
	}
	if !t.isHTTP10() {
		head := http1.AppendFields(http1.AppendStatusLine(nil, status, ""), header)
		_, _ = t.link.Write(append(head, '\r', '\n')) // the final response meets the same failure
	}
}

// respond sends a response and tells the observer. It reports whether all of it was sent.
func respond(req *exchange.Request, resp *exchange.Response, send func() error) (whole bool) {
	if resp.Err != exchange.ErrClientGone {
		if err := send(); err != nil {
			resp.Err = exchange.AsError(err)
		} else {
			whole = true
		}
	}
	resp.End = clock.Now()
	req.Observer.Observe(req, resp)
	return whole
}

func (t *turn) respond() {
	if !respond(&t.req, &t.resp, t.send) {
		t.last = true
	}
}

func (t *turn) send() (err error) {
	resp := &t.resp
	defer exchange.Recover(&err)
	defer resp.Body.Discard()
	bodiless := t.req.Method == http.MethodHead || exchange.HasNoBody(resp.Status)
	framing := t.frame(bodiless)
	head := t.appendHead(t.head[:0], framing)
	switch {
	case resp.Tunnel != nil:
		t.tunnel(head)
		return nil
	case bodiless:
		return t.sendWhole(head, nil)
	case resp.Body.Stream == nil:
		return t.sendWhole(head, resp.Body.Bytes)
	default:
		return t.sendStream(head, framing)
	}
}

// frame decides how the response ends, and whether the connection ends with it.
func (t *turn) frame(bodiless bool) http1.Framing {
	resp := &t.resp
	framing := http1.Framing{Length: resp.Body.Length}
	if exchange.HasNoBody(resp.Status) {
		framing.Length = exchange.Unknown
	}
	open := framing.Length == exchange.Unknown && !bodiless
	framing.Chunked = open && !t.isHTTP10()
	t.last = t.last || open && !framing.Chunked || resp.Tunnel != nil || t.upload.unread() || t.server.draining.Load()
	framing.Close = t.last && resp.Tunnel == nil
	return framing
}

func (t *turn) appendHead(b []byte, framing http1.Framing) []byte {
	resp := &t.resp
	b = http1.AppendFields(http1.AppendStatusLine(b, resp.Status, resp.Reason), resp.Header)
	if !resp.Header.Has("Date") {
		b = http1.AppendField(b, "Date", clock.Date())
	}
	if t.isHTTP10() && !t.last {
		b = http1.AppendField(b, "Connection", "keep-alive")
	}
	return http1.AppendFraming(b, framing)
}

func (t *turn) sendWhole(head, body []byte) error {
	n, err := http1.WriteWhole(t.link, head, body)
	t.resp.Sent = int64(max(0, n-len(head)))
	if err != nil {
		return exchange.ErrClientGone
	}
	return nil
}

func (t *turn) sendStream(head []byte, framing http1.Framing) error {
	if t.resp.Header.IsEventStream() {
		t.socket.KeepAlive()
	}
	stream := t.resp.Body.Stream
	stream.Watch(t)
	sent, readErr, writeErr := http1.WriteStream(t.link, head, stream, framing.Chunked)
	t.resp.Sent = sent
	if writeErr != nil {
		return exchange.ErrClientGone
	}
	if readErr != nil && !framing.Chunked && framing.Length == exchange.Unknown {
		t.socket.Abort() // a plain close would mark this body as whole
	}
	return readErr
}
