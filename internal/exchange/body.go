package exchange

import (
	"bytes"
	"encoding/json"
	"io"
	"unicode/utf8"
)

// A Stream is a body that is still arriving. Read returns io.EOF only if the body was whole.
type Stream interface {
	io.ReadCloser
	// Trailer returns the fields that followed the body, once Read has returned io.EOF.
	Trailer() Header
	// Watch makes Read give up when the client is gone.
	Watch(Client)
}

// A Tunnel is a connection that has switched to another protocol.
type Tunnel interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Unknown is the length of a body whose end is not announced.
const Unknown = -1

// A Body is either whole in Bytes or arriving on Stream.
type Body struct {
	Bytes  []byte
	Stream Stream
	// Length is the announced length, or Unknown. A reply to HEAD has one without any bytes.
	Length int64
}

// Whole returns a body that holds b.
func Whole(b []byte) Body { return Body{Bytes: b, Length: int64(len(b))} }

// Empty reports whether there is nothing to send.
func (b *Body) Empty() bool { return b.Stream == nil && len(b.Bytes) == 0 }

// Discard empties the body and closes its stream.
func (b *Body) Discard() {
	if b.Stream != nil {
		b.Stream.Close()
	}
	*b = Body{}
}

// IsJSON reports whether a body is one JSON value, in UTF-8 as that must be.
func IsJSON(body []byte) bool { return json.Valid(body) && utf8.Valid(body) }

// ErrTooLarge is returned for a body that does not fit where it is to go.
var ErrTooLarge = &Error{Status: 502, Code: "http_response_body_size", Detail: "the backend's response is too large"}

// Gather reads a response's body of at most limit bytes into memory, for as long as the client stays.
// It closes the stream.
func (b *Body) Gather(client Client, limit int64) (err error) {
	whole := b.Bytes
	if b.Stream != nil && b.Length <= limit {
		b.Stream.Watch(client)
		whole, err = io.ReadAll(io.LimitReader(b.Stream, limit+1))
	}
	if err == nil && max(b.Length, int64(len(whole))) > limit {
		err = ErrTooLarge
	}
	b.Discard()
	if err == nil {
		*b = Whole(whole)
	}
	return err
}

// AsStream returns the body as a stream, whichever it is.
func (b *Body) AsStream() Stream {
	if b.Stream != nil {
		return b.Stream
	}
	return memoryStream{bytes.NewReader(b.Bytes)}
}

type memoryStream struct{ io.Reader }

func (memoryStream) Close() error    { return nil }
func (memoryStream) Trailer() Header { return nil }
func (memoryStream) Watch(Client)    {}
