package compress

import (
	"bytes"
	"errors"
	"io"
	"sync/atomic"

	"github.com/weirproxy/weir/internal/exchange"
)

// maxStreams bounds the memory in encoders that slow transfers can hold. Past it, streams go out plain.
const maxStreams = 256

var streams atomic.Int32

func hasRoomFor(body exchange.Body) bool { return body.Stream == nil || streams.Load() < maxStreams }

func recode(body exchange.Stream, from, to Coding, level int) exchange.Stream {
	if from != Identity {
		body = &decoding{Stream: body, from: from}
	}
	if to != Identity {
		streams.Add(1)
		e := &encoding{Stream: body, to: to, level: level}
		e.encoder = takeEncoder(to, level, &e.ready)
		body = e
	}
	return body
}

// An encoding compresses a stream. It flushes whenever the origin pauses, so nothing is held back.
type encoding struct {
	exchange.Stream
	to      Coding
	level   int
	encoder encoder
	ready   bytes.Buffer
	err     error
}

func (e *encoding) Read(p []byte) (int, error) {
	for e.ready.Len() == 0 && e.err == nil {
		var n int
		n, e.err = e.Stream.Read(p)
		_, _ = e.encoder.Write(p[:n]) // writing to memory does not fail
		if errors.Is(e.err, io.EOF) {
			e.encoder.Close()
		} else {
			_ = e.encoder.Flush()
		}
	}
	n, _ := e.ready.Read(p)
	if e.ready.Len() > 0 {
		return n, nil
	}
	return n, e.err
}

func (e *encoding) Close() error {
	putEncoder(e.to, e.level, e.encoder)
	streams.Add(-1)
	return e.Stream.Close()
}

// A decoding decompresses a stream for a client that does not accept the origin's coding.
type decoding struct {
	exchange.Stream
	from    Coding
	decoder io.ReadCloser // made by the first Read, since making it reads
}

func (d *decoding) Read(p []byte) (int, error) {
	if d.decoder == nil {
		decoder, err := newDecoder(d.from, d.Stream)
		if errors.Is(err, io.EOF) {
			return 0, io.EOF // an empty body
		}
		if err != nil {
			return 0, undecodable(err)
		}
		d.decoder = decoder
	}
	n, err := d.decoder.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = undecodable(err)
	}
	return n, err
}

func (d *decoding) Close() error {
	if d.decoder != nil {
		d.decoder.Close()
	}
	return d.Stream.Close()
}

func undecodable(cause error) error {
	if errors.As(cause, new(*exchange.Error)) {
		return cause // the transfer failed, not the decoding
	}
	return &exchange.Error{
		Status: 502, Code: "http_response_content_coding", Detail: "the backend's response does not decode", Cause: cause,
	}
}
