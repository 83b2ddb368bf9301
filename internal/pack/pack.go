// Package pack writes and reads the fields of a stored value, one after another. Unlike JSON it keeps
// text that is not UTF-8, as tags and header fields may be.
package pack

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"time"
	"unsafe"
)

// A Writer is the bytes so far.
type Writer []byte

// Int appends a number.
func (w *Writer) Int(n int64) { *w = binary.AppendVarint(*w, n) }

// Bool appends a flag.
func (w *Writer) Bool(b bool) {
	if b {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// Time appends a time of the wall clock.
func (w *Writer) Time(t time.Time) { w.Int(t.UnixMicro()) }

// String appends text.
func (w *Writer) String(s string) {
	w.Int(int64(len(s)))
	*w = append(*w, s...)
}

// Bytes is String for bytes.
func (w *Writer) Bytes(b []byte) {
	w.Int(int64(len(b)))
	*w = append(*w, b...)
}

// Strings appends a list of texts.
func (w *Writer) Strings(list []string) {
	w.Int(int64(len(list)))
	for _, s := range list {
		w.String(s)
	}
}

// Seal appends a checksum, since a value that ends in a body does not show where it was cut.
func Seal(b []byte) []byte { return binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b)) }

// Unseal returns what was sealed, and whether it is whole.
func Unseal(sealed []byte) (b []byte, whole bool) {
	end := len(sealed) - crc32.Size
	if end < 0 {
		return nil, false
	}
	return sealed[:end:end], binary.BigEndian.Uint32(sealed[end:]) == crc32.ChecksumIEEE(sealed[:end])
}

// A Reader reads what a Writer wrote. After a fault it gives zeros, and Err tells.
type Reader struct {
	Rest []byte
	bad  bool
}

// Err reports whether all that was asked for was there.
func (r *Reader) Err() error {
	if r.bad {
		return errors.New("the stored value is cut short or damaged")
	}
	return nil
}

// Int reads a number.
func (r *Reader) Int() int64 {
	n, size := binary.Varint(r.Rest)
	if r.bad = r.bad || size <= 0; r.bad {
		return 0
	}
	r.Rest = r.Rest[size:]
	return n
}

// Count reads the number of some things that follow, each of a byte at least.
func (r *Reader) Count() int {
	n := r.Int()
	if r.bad = r.bad || n < 0 || n > int64(len(r.Rest)); r.bad {
		return 0
	}
	return int(n)
}

// Bool reads a flag.
func (r *Reader) Bool() bool { return r.Int() != 0 }

// Time reads a time.
func (r *Reader) Time() time.Time { return time.UnixMicro(r.Int()) }

// Text reads what String wrote.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Bytes is Text without a copy.
func (r *Reader) Bytes() []byte {
	n := r.Count()
	b := r.Rest[:n:n]
	r.Rest = r.Rest[n:]
	return b
}

// Borrowed is Text without a copy, for bytes that will not change.
func (r *Reader) Borrowed() string {
	b := r.Bytes()
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// Strings reads a list of texts.
func (r *Reader) Strings() []string {
	list := make([]string, r.Count())
	for i := range list {
		list[i] = r.Text()
	}
	return list
}
