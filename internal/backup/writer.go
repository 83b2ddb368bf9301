package backup

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"

	"github.com/weirproxy/weir/internal/pack"
)

// A writer makes a file.
type writer struct {
	out     io.Writer
	sum     *xxhash.Digest
	encoder *zstd.Encoder

	kind   kind
	items  pack.Writer
	count  int
	packed []byte
}

func newWriter(out io.Writer, h header) (w *writer, err error) {
	w = &writer{sum: xxhash.New()}
	w.out = io.MultiWriter(out, w.sum)
	w.encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false))
	if err != nil {
		return nil, err
	}
	item, err := json.Marshal(h)
	if err == nil {
		_, err = fmt.Fprintf(w.out, "%s%d\n", magic, format)
	}
	if err == nil {
		err = w.add(opening, item)
	}
	return w, err
}

func (w *writer) add(k kind, item []byte) error {
	if w.count > 0 && (k != w.kind || len(w.items) >= fullBlock || w.count == fullItems) {
		if err := w.flush(); err != nil {
			return err
		}
	}
	w.kind, w.count = k, w.count+1
	w.items.Bytes(item)
	return nil
}

func (w *writer) flush() error {
	w.packed = w.encoder.EncodeAll(w.items, append(w.packed[:0], byte(w.kind), 0, 0, 0, 0))
	binary.BigEndian.PutUint32(w.packed[1:], uint32(len(w.packed)-headSize))
	w.items, w.count = w.items[:0], 0
	_, err := w.out.Write(w.packed)
	if err == nil {
		_, err = w.out.Write(w.sum.Sum(nil))
	}
	return err
}

// end writes the last block, which says why the backup has failed if it has. It returns that error, or its own.
func (w *writer) end(failed error) error {
	last, text := ending, ""
	if failed != nil {
		last, text = failure, failed.Error()
	}
	err := w.add(last, []byte(text))
	if err == nil {
		err = w.flush()
	}
	if failed != nil {
		return failed
	}
	return err
}
