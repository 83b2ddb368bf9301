package http1

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http/httputil"
	"strings"

	"github.com/weirproxy/weir/internal/exchange"
)

const maxTrailer = 32 << 10

// A BodyReader reads one message's body. It returns io.EOF only if the body was whole.
type BodyReader struct {
	r       *bufio.Reader
	chunks  io.Reader // nil unless the body is chunked
	left    int64     // exchange.Unknown if the body ends with its chunks or its connection
	trailer exchange.Header
	err     error
}

// NewBodyReader returns the reader of the body that follows a head.
func NewBodyReader(r *bufio.Reader, framing Framing) BodyReader {
	b := BodyReader{r: r, left: framing.Length}
	if framing.Chunked {
		b.chunks = httputil.NewChunkedReader(r)
	} else if b.left == 0 {
		b.err = io.EOF
	}
	return b
}

// Buffered returns a body of known length that has already arrived in full, copied to scratch.
func Buffered(r *bufio.Reader, framing Framing, scratch *exchange.Scratch) (exchange.Body, bool) {
	if framing.Length == exchange.Unknown || framing.Length > int64(r.Buffered()) {
		return exchange.Body{}, false
	}
	b, _ := r.Peek(int(framing.Length)) // neither call can fail: the bytes are buffered
	body := exchange.Whole(scratch.Copy(b))
	_, _ = r.Discard(len(b))
	return body, true
}

// BufferedChunks is Buffered for a chunked body without a trailer.
func BufferedChunks(r *bufio.Reader, scratch *exchange.Scratch) (exchange.Body, bool) {
	chunks, _ := r.Peek(r.Buffered()) // cannot fail
	if !bytes.HasSuffix(chunks, []byte("0\r\n\r\n")) {
		return exchange.Body{}, false
	}
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	source := p.load(scratch.Keep(append(scratch.Tail(), chunks...)))
	body := scratch.Copy(chunks) // as room, which is more than the chunks hold
	n, err := httputil.NewChunkedReader(source).Read(body)
	if rest, _ := source.Peek(3); !errors.Is(err, io.EOF) || string(rest) != "\r\n" {
		return exchange.Body{}, false
	}
	_, _ = r.Discard(len(chunks))
	return exchange.Whole(body[:n]), true
}

func (b *BodyReader) Read(p []byte) (n int, err error) {
	switch {
	case b.err != nil:
	case b.chunks != nil:
		if n, b.err = b.chunks.Read(p); errors.Is(b.err, io.EOF) {
			b.err = b.readTrailer()
		}
	case b.left == exchange.Unknown:
		n, b.err = b.r.Read(p)
	default:
		n, b.err = b.r.Read(p[:min(int64(len(p)), b.left)])
		b.left -= int64(n)
		if b.left == 0 {
			b.err = io.EOF
		} else if errors.Is(b.err, io.EOF) {
			b.err = io.ErrUnexpectedEOF
		}
	}
	return n, b.err
}

// readTrailer reads what follows the last chunk, and returns io.EOF if all is well.
func (b *BodyReader) readTrailer() error {
	if end, _ := b.r.Peek(2); string(end) == "\r\n" {
		_, _ = b.r.Discard(2) // they are buffered
		return io.EOF
	}
	lines, err := readHead(b.r, maxTrailer, new(exchange.Scratch))
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	if err != nil {
		return err
	}
	if b.trailer, err = parseTrailer(lines); err != nil {
		return err
	}
	return io.EOF
}

func parseTrailer(lines string) (trailer exchange.Header, err error) {
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	p.response.Reset()
	defer p.response.DisableNormalizing()
	if err := p.response.ReadTrailer(p.load(lines)); err != nil { // refuses Host, Cookie and their like
		return nil, describe(err)
	}
	for len(lines) > len("\r\n") {
		var f exchange.Field
		if f, lines = cutField(lines); !strings.Contains(f.Name, " ") && !f.IsForwarding() {
			trailer = append(trailer, f)
		}
	}
	return trailer, nil
}

// Begun reports whether some of the body has arrived and not been read.
func (b *BodyReader) Begun() bool { return b.r.Buffered() > 0 }

// Trailer returns the fields that followed a chunked body.
func (b *BodyReader) Trailer() exchange.Header { return b.trailer }

// Whole reports whether the body has been read to its proper end.
func (b *BodyReader) Whole() bool { return errors.Is(b.err, io.EOF) }
