package compress

import (
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	brotli "github.com/molecule-man/go-brrr"
)

type encoder interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

// encoders holds a pool for each coding and level, since an encoder is about a megabyte.
var encoders [codings][gzip.BestCompression + 1]sync.Pool

func takeEncoder(c Coding, level int, w io.Writer) encoder {
	e, _ := encoders[c][level].Get().(encoder)
	if e == nil && c == Zstd { // neither constructor fails: the level is checked when it is configured
		e, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(level)), zstd.WithZeroFrames(true),
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(512<<10), zstd.WithLowerEncoderMem(true))
	} else if e == nil {
		e, _ = gzip.NewWriterLevel(nil, level)
	}
	e.Reset(w)
	return e
}

func putEncoder(c Coding, level int, e encoder) {
	e.Reset(nil)
	encoders[c][level].Put(e)
}

func encode(c Coding, level int, plain []byte) []byte {
	out := bytes.NewBuffer(make([]byte, 0, len(plain)/4+64))
	e := takeEncoder(c, level, out)
	defer putEncoder(c, level, e)
	_, _ = e.Write(plain) // writing to memory does not fail
	e.Close()
	return out.Bytes()
}

func newDecoder(c Coding, r io.Reader) (io.ReadCloser, error) {
	switch c {
	case Gzip:
		return gzip.NewReader(r)
	case Deflate:
		return zlib.NewReader(r)
	case Brotli:
		return brotli.NewReader(r), nil
	default:
		d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8<<20)) // RFC 9659
		if err != nil {
			return nil, err
		}
		return d.IOReadCloser(), nil
	}
}

// ErrTooLarge is returned for a body that decodes to more than the limit.
var ErrTooLarge = errors.New("the decoded body is too large")

// Decode returns a body in identity coding, of at most limit bytes.
func Decode(c Coding, body []byte, limit int64) ([]byte, error) {
	if c == Identity || len(body) == 0 {
		return body, nil
	}
	decoder, err := newDecoder(c, bytes.NewReader(body))
	if err != nil {
		return nil, undecodable(err)
	}
	defer decoder.Close()
	plain, err := io.ReadAll(io.LimitReader(decoder, limit+1))
	switch {
	case err != nil:
		return nil, undecodable(err)
	case int64(len(plain)) > limit:
		return nil, ErrTooLarge
	}
	return plain, nil
}
