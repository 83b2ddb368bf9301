package exchange

import (
	"bytes"
	"io"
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
