package http1

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"

	"github.com/weirproxy/weir/internal/exchange"
)

// AppendStatusLine appends a response's first line. An empty reason stands for the standard one.
func AppendStatusLine(b []byte, status int, reason string) []byte {
	if reason == "" {
		reason = http.StatusText(status)
	}
	b = append(b, "HTTP/1.1 "...)
	b = append(b, byte('0'+status/100), byte('0'+status/10%10), byte('0'+status%10), ' ')
	return append(append(b, reason...), '\r', '\n')
}

// AppendRequestLine appends a request's first line.
func AppendRequestLine(b []byte, method, target string) []byte {
	b = append(append(b, method...), ' ')
	return append(append(b, target...), " HTTP/1.1\r\n"...)
}

// AppendField appends one header line.
func AppendField(b []byte, name, value string) []byte {
	b = append(append(b, name...), ':', ' ')
	return append(append(b, value...), '\r', '\n')
}

// AppendFields appends a line for each field.
func AppendFields(b []byte, header exchange.Header) []byte {
	for i := range header {
		b = AppendField(b, header[i].Name, header[i].Value)
	}
	return b
}

// AppendFraming appends the fields that state the framing, and the empty line that ends a head.
func AppendFraming(b []byte, framing Framing) []byte {
	if framing.Chunked {
		b = append(b, "Transfer-Encoding: chunked\r\n"...)
	} else if framing.Length != exchange.Unknown {
		b = strconv.AppendInt(append(b, "Content-Length: "...), framing.Length, 10)
		b = append(b, '\r', '\n')
	}
	if framing.Upgrade != "" {
		b = AppendField(append(b, "Connection: Upgrade\r\n"...), "Upgrade", framing.Upgrade)
	} else if framing.Close {
		b = append(b, "Connection: close\r\n"...)
	}
	return append(b, '\r', '\n')
}

// A Conn is where messages are written.
type Conn interface {
	io.Writer
	// WriteBoth writes a and then b, together if it can.
	WriteBoth(a, b []byte) (int, error)
}

// smallBody is the size up to which copying a body behind its head beats a gathered write.
const smallBody = 8 << 10

// WriteWhole writes a head and a body that is in memory. It may append to head.
func WriteWhole(w Conn, head, body []byte) (int, error) {
	if len(body) <= min(smallBody, cap(head)-len(head)) {
		return w.Write(append(head, body...))
	}
	return w.WriteBoth(head, body)
}

const (
	copySize  = 64 << 10
	chunkRoom = len("10000\r\n") // the size line of the largest chunk
)

var copyBuffers = sync.Pool{New: func() any { return new([chunkRoom + copySize + 16]byte) }}

// WriteStream sends a head, which may be empty, and then each piece of a body as soon as it arrives. It
// returns how many bytes of the body it sent.
// A body that could not be read to its end is left unfinished, so that the peer sees it is cut.
func WriteStream(w Conn, head []byte, body exchange.Stream, chunked bool) (sent int64, readErr, writeErr error) {
	// The head shares a write with the first piece only if that has arrived.
	if begun, ok := body.(interface{ Begun() bool }); len(head) > 0 && (!ok || !begun.Begun()) {
		if _, err := w.Write(head); err != nil {
			return 0, nil, err
		}
		head = nil
	}
	buf := copyBuffers.Get().(*[chunkRoom + copySize + 16]byte)
	defer copyBuffers.Put(buf)
	for {
		n, err := body.Read(buf[chunkRoom : chunkRoom+copySize])
		piece, ended := buf[chunkRoom:chunkRoom+n], errors.Is(err, io.EOF)
		if chunked && n > 0 {
			var line [chunkRoom]byte
			size := append(strconv.AppendInt(line[:0], int64(n), 16), '\r', '\n')
			copy(buf[chunkRoom-len(size):], size)
			piece = buf[chunkRoom-len(size) : chunkRoom+n]
			piece = append(piece, '\r', '\n')
		}
		if chunked && ended {
			piece = append(AppendFields(append(piece, "0\r\n"...), body.Trailer()), '\r', '\n')
		}
		if _, err := w.WriteBoth(head, piece); err != nil {
			return sent, nil, err
		}
		head = nil
		sent += int64(n)
		if ended {
			return sent, nil, nil
		}
		if err != nil {
			return sent, err, nil
		}
	}
}
